/* import/formats.h - tells by a file's content what it is. */
#ifndef FM_IMPORT_FORMATS_H
#define FM_IMPORT_FORMATS_H

/* In the order in which they are read. */
enum import_format {
    IMPORT_OPTIONS,
    IMPORT_SERVICE, /* /etc/default/opensm or /etc/sysconfig/opensm */
    IMPORT_PARTITIONS,
    IMPORT_POLICY,
    IMPORT_LIDS,
    IMPORT_GUIDS,
    IMPORT_NAME_MAP,
    IMPORT_M_KEYS,
    IMPORT_NEIGHBOURS,
    IMPORT_SLURM,
    IMPORT_TORUS,
    IMPORT_EMPTY,
    IMPORT_XML,
    IMPORT_NO_FORMAT,
};

enum import_format import_recognise(const char *text);

#endif
