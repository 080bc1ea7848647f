#include "cli/examples.h"

#include "cs/alloc.h"

#include <string.h>

static const struct cli_examples examples[] = {
    {"status",
     CLI_TOPIC_ANSWERS,
     {{"", "Is all well? The exit status says so too, for monitoring."},
      {"--json | jq .hosts", "Count the hosts in a script."}}},
    {"health",
     CLI_TOPIC_ANSWERS,
     {{"", "Which cables and nodes need a person?"},
      {"--clear", "Accept that the links which are gone are meant to be."}}},
    {"explain",
     CLI_TOPIC_ANSWERS,
     {{"node17", "Why is it not Active?"},
      {"node17 storage3", "Does it reach that host, and by which way?"},
      {"node17 storage3 --pkey 0x20", "The same, within one partition."}}},
    {"events",
     CLI_TOPIC_ANSWERS,
     {{"--since 2h", "What has happened lately?"}, {"--follow", "Watch while cables are moved."}}},
    {"sweeps", CLI_TOPIC_ANSWERS, {{"--json | jq '.sweeps[-1].stages'", "Where did the time go?"}}},
    {"path", CLI_TOPIC_ANSWERS, {{"node17 node240", "Which cables do their packets take?"}}},
    {"resolve",
     CLI_TOPIC_ANSWERS,
     {{"node17 node18", "Their LIDs, and the paths to them."},
      {"--sa - < hostfile", "The same for many, from any host."}}},
    {"qos",
     CLI_TOPIC_ANSWERS,
     {{"node17 storage3", "Which class and share does their traffic get?"}}},

    {"nodes", CLI_TOPIC_LISTINGS, {{"", "List them all."}, {"0x11", "Who has LID 17?"}}},
    {"links", CLI_TOPIC_LISTINGS, {{"leaf3", "What is plugged into this switch?"}}},
    {"lft", CLI_TOPIC_LISTINGS, {{"leaf3", "By which port does it send to each LID?"}}},
    {"groups",
     CLI_TOPIC_LISTINGS,
     {{"", "List them all."}, {"0xc000", "Who has joined the group with this MLID?"}}},
    {"partitions", CLI_TOPIC_LISTINGS, {{"storage", "Who is in this partition?"}}},
    {"sms", CLI_TOPIC_LISTINGS, {{"", "Who would take over if the master failed?"}}},
    {"counters", CLI_TOPIC_LISTINGS, {{"| grep '^sa'", "What have hosts asked the SA?"}}},

    {"plan", CLI_TOPIC_CHANGES, {{"new.xml", "What would change, and who would lose access?"}}},
    {"reload",
     CLI_TOPIC_CHANGES,
     {{"", "Apply the file that fm started with, as it is now."},
      {"--confirm-within 60s", "The same, but undo it unless it is confirmed in time."}}},
    {"confirm", CLI_TOPIC_CHANGES, {{"", "All is well after the reload: keep it."}}},
    {"sweep", CLI_TOPIC_CHANGES, {{"", "Read the whole fabric again, and mend what differs."}}},
    {"rebalance", CLI_TOPIC_CHANGES, {{"--dry-run", "What would it gain, and what would move?"}}},

    {"handover",
     CLI_TOPIC_CHANGES,
     {{"sm2", "Make the standby there master, before work on this host."}}},

    {"drain",
     CLI_TOPIC_MAINTENANCE,
     {{"leaf3:19", "Before pulling that cable."}, {"spine2", "Before upgrading that switch."}}},
    {"undrain", CLI_TOPIC_MAINTENANCE, {{"spine2", "The work on it is done."}}},
    {"port disable",
     CLI_TOPIC_MAINTENANCE,
     {{"leaf3:19", "Keep a bad cable down until it is replaced."}}},
    {"port enable", CLI_TOPIC_MAINTENANCE, {{"leaf3:19", "The cable has been replaced."}}},
    {"port bounce",
     CLI_TOPIC_MAINTENANCE,
     {{"leaf3:19", "It came up narrow or slow: have it try again."}}},
    {"release", CLI_TOPIC_MAINTENANCE, {{"leaf3:19", "What made it flap is mended: use it now."}}},
    {"adaptive-routing off",
     CLI_TOPIC_MAINTENANCE,
     {{"", "status says that it is still on, and the old SM is gone."}}},
    {"holds", CLI_TOPIC_MAINTENANCE, {{"", "Has anything been left drained or disabled?"}}},
    {"cabling",
     CLI_TOPIC_MAINTENANCE,
     {{"before.txt", "Is each cable back where this dump had it?"}}},

    {"service list", CLI_TOPIC_SERVICES, {{"--sa", "List them from any host."}}},
    {"service register",
     CLI_TOPIC_SERVICES,
     {{"metadata --lease 30s", "Offer a service that ends unless it is renewed."}}},
    {"service keepalive",
     CLI_TOPIC_SERVICES,
     {{"metadata --every 10s", "Keep renewing it until this command is stopped."}}},
    {"service delete", CLI_TOPIC_SERVICES, {{"metadata", "Withdraw this host's instance."}}},

    {"check", CLI_TOPIC_FILES, {{"new.xml", "Is it valid, and which defaults does it change?"}}},
    {"import",
     CLI_TOPIC_FILES,
     {{"/etc/opensm/*.conf > fm.xml", "Carry OpenSM's settings over, and list what is not."}}},
    {"route",
     CLI_TOPIC_FILES,
     {{"cluster.txt", "How well would this saved fabric be routed?"},
      {"cluster.txt --without spine2", "What if that switch failed?"}}},
    {"export ibnetdiscover",
     CLI_TOPIC_FILES,
     {{"> cluster.txt", "Save the cabling, as a plan or for fmsim."}}},
    {"export graphviz", CLI_TOPIC_FILES, {{"| dot -Tsvg > fabric.svg", "Draw the fabric."}}},
    {"export slurm",
     CLI_TOPIC_FILES,
     {{"> topology.conf", "Tell Slurm which hosts share a switch."},
      {"cluster.txt --node-name-map names.map", "The same from a dump, with no daemon."}}},
};

const char *cli_topic_name(enum cli_topic topic)
{
    static const char *const names[CLI_TOPICS] = {
        [CLI_TOPIC_ANSWERS] = "Commands that answer questions",
        [CLI_TOPIC_LISTINGS] = "Commands that list things",
        [CLI_TOPIC_CHANGES] = "Commands for making changes",
        [CLI_TOPIC_MAINTENANCE] = "Commands for work on cables and switches",
        [CLI_TOPIC_SERVICES] = "Commands for services",
        [CLI_TOPIC_FILES] = "Commands for files",
        [CLI_TOPIC_OTHER] = "Commands of other kinds",
    };

    return names[topic];
}

const struct cli_examples *cli_examples_of(const char *command)
{
    static const struct cli_examples none = {.topic = CLI_TOPIC_OTHER};

    for (size_t i = 0; i < CS_COUNT(examples); i++) {
        if (strcmp(examples[i].command, command) == 0)
            return &examples[i];
    }
    return &none;
}
