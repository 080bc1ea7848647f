# The hook for Slurm, and Debian's slurmctld for its test.

.PHONY: install-slurm slurmctld

install: install-slurm
install-slurm:
	install -D -m 755 slurm/hook $(DESTDIR)$(PREFIX)/lib/fm/slurm-hook
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/fm slurm/fm-slurm

# Installing them would start slurmctld and munge. One copy serves every BUILD.
test: slurmctld
slurmctld:
	@if command -v dpkg > /dev/null; then \
	    tools/unpack build/slurm slurmctld slurm-client slurm-wlm-basic-plugins; fi
