#include "daemon/daemon.h"

int main(int argc, char **argv)
{
    struct daemon_options options = {0};
    int status;

    if (daemon_read_options(argc, argv, &options, &status))
        status = daemon_run(&options);
    config_release(&options.config);
    return status;
}
