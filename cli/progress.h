/* cli/progress.h - a line on the terminal that shows that long work is going on. */
#ifndef FM_CLI_PROGRESS_H
#define FM_CLI_PROGRESS_H

struct cli_progress;

/* It appears after a second, and only if stderr is a terminal. With a 'run_dir' it also names the
 * stage that the daemon there is at. Nothing else may print until it is stopped. */
struct cli_progress *cli_progress_start(const char *command, const char *run_dir);
/* Wipes the line. Accepts NULL. */
void cli_progress_stop(struct cli_progress *progress);

#endif
