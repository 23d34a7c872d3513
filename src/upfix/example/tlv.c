/* tinytlv: reads records of one type byte, one length byte and a value. */
#include <stdlib.h>
#include <string.h>

struct record {
    unsigned char type;
    size_t length;
    const unsigned char *value;
};

/* Read the record at the start of buf. Returns its size, or -1. */
int tlv_read(const unsigned char *buf, size_t size, struct record *out)
{
    if (size < 2)
        return -1;
    out->type = buf[0];
    out->length = buf[1];
    out->value = buf + 2;
    return (int)(out->length + 2);
}

/* Count the records in a message. Returns -1 if one is broken. */
int tlv_count(const unsigned char *message, size_t size)
{
    struct record current;
    int records = 0;

    while (size > 0) {
        int used = tlv_read(message, size, &current);
        if (used < 0)
            return -1;
        message += used;
        size -= (size_t)used;
        records++;
    }
    return records;
}

/* Copy a record's value into text, as a C string. */
int tlv_text(const struct record *record, char *text, size_t room)
{
    if (record->type != 't')
        return -1;
    memcpy(text, record->value, record->length);
    text[record->length] = '\0';
    return 0;
}

/* A copy of a record's value, which the caller frees. */
unsigned char *tlv_copy(const struct record *record)
{
    unsigned char *copy = malloc(record->length + 1);

    memcpy(copy, record->value, record->length);
    copy[record->length] = 0;
    return copy;
}
