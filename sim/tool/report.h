/* sim/tool/report.h - what fmsim prints about the fabric. */
#ifndef FM_SIM_TOOL_REPORT_H
#define FM_SIM_TOOL_REPORT_H

#include "sim/sim.h"

#include <stdio.h>

/* These three print JSON. */
void report_verdict(const struct sim *sim, const struct sim_verdict *verdict, FILE *out);
void report_counts(const struct sim *sim, FILE *out);
void report_drops(const struct sim *sim, FILE *out);
/* The cables, LIDs and speeds as they are now, in the format of ibnetdiscover. */
void report_fabric(const struct sim *sim, FILE *out);
/* A line for each switch: its GUID, and in hex the exit port for each LID up to LinearFDBTop. */
void report_lfts(struct sim *sim, FILE *out);

#endif
