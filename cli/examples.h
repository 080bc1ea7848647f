/* cli/examples.h - the topic of each command, and examples of its use. */
#ifndef FM_CLI_EXAMPLES_H
#define FM_CLI_EXAMPLES_H

enum cli_topic {
    CLI_TOPIC_ANSWERS,
    CLI_TOPIC_LISTINGS,
    CLI_TOPIC_CHANGES,
    CLI_TOPIC_MAINTENANCE,
    CLI_TOPIC_SERVICES,
    CLI_TOPIC_FILES,
    CLI_TOPIC_OTHER,
    CLI_TOPICS,
};

enum {
    CLI_MOST_EXAMPLES = 3
};

struct cli_examples {
    const char *command;
    enum cli_topic topic;
    struct {
        const char *arguments; /* NULL past the last */
        const char *purpose;
    } uses[CLI_MOST_EXAMPLES];
};

const char *cli_topic_name(enum cli_topic topic);
/* Never NULL, but it may have no uses. */
const struct cli_examples *cli_examples_of(const char *command);

#endif
