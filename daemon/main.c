#include "daemon/daemon.h"

int main(int argc, char **argv)
{
    struct daemon_options options;
    int status;

    return daemon_read_options(argc, argv, &options, &status) ? daemon_run(&options) : status;
}
