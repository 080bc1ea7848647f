/* ib/probe.h - asks a local port which family it belongs to. */
#ifndef FM_IB_PROBE_H
#define FM_IB_PROBE_H

#include "ib/choose.h"

/* The base version in the port's own NodeInfo, which both families give in InfiniBand's format.
 * 0 if there is no answer, and -1 with errno set if the question cannot be put. 'descriptor' is
 * the open port, on which nothing else may be registered. */
int ib_probe_base_version(int descriptor, uint16_t pkey_index, uint64_t m_key);

#endif
