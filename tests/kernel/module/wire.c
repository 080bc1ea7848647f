/* /dev/fmwire: frames for the host are read from it, and the host's are written to it. */
#include "adapter.h"

#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/uaccess.h>

struct outgoing {
    struct list_head link;
    struct frame frame;
};

static struct {
    spinlock_t lock; /* for 'unsent' and 'question' */
    struct list_head unsent;
    wait_queue_head_t readable;

    struct mutex asking;
    struct frame *question;
    struct completion answered;

    struct mutex receiving; /* for the rest */
    struct adapter *adapter;
    struct frame incoming;
    size_t incoming_size;
} wire;

void wire_send(const struct frame *frame)
{
    struct outgoing *outgoing = kmalloc(sizeof(*outgoing), GFP_ATOMIC);
    unsigned long flags;

    if (!outgoing)
        return;
    outgoing->frame = *frame;
    spin_lock_irqsave(&wire.lock, flags);
    list_add_tail(&outgoing->link, &wire.unsent);
    spin_unlock_irqrestore(&wire.lock, flags);
    wake_up_interruptible(&wire.readable);
}

static struct outgoing *take_unsent(void)
{
    struct outgoing *outgoing;

    spin_lock_irq(&wire.lock);
    outgoing = list_first_entry_or_null(&wire.unsent, struct outgoing, link);
    if (outgoing)
        list_del(&outgoing->link);
    spin_unlock_irq(&wire.lock);
    return outgoing;
}

static void set_question(struct frame *frame)
{
    spin_lock_irq(&wire.lock);
    wire.question = frame;
    spin_unlock_irq(&wire.lock);
}

bool wire_ask(struct frame *frame, unsigned seconds)
{
    bool answered;

    mutex_lock(&wire.asking);
    reinit_completion(&wire.answered);
    set_question(frame);
    wire_send(frame);
    answered = wait_for_completion_timeout(&wire.answered, seconds * HZ);
    set_question(NULL);
    mutex_unlock(&wire.asking);
    return answered;
}

static void take_answer(const struct frame *answer)
{
    spin_lock_irq(&wire.lock);
    if (wire.question && wire.question->kind == answer->kind && wire.question->tag == answer->tag) {
        *wire.question = *answer;
        wire.question = NULL;
        complete(&wire.answered);
    }
    spin_unlock_irq(&wire.lock);
}

static void take_frame(const struct frame *frame)
{
    if (frame->kind == FRAME_FIRMWARE || frame->kind == FRAME_PORT) {
        take_answer(frame);
    } else if (wire.adapter && frame->kind == FRAME_PACKET) {
        queues_receive(wire.adapter, &frame->packet);
    } else if (wire.adapter) {
        struct ib_event event = {.device = &wire.adapter->device,
                                 .element.port_num = ADAPTER_PORT,
                                 .event = frame->event};

        ib_dispatch_event(&event);
    }
}

void wire_plug(struct adapter *adapter)
{
    mutex_lock(&wire.receiving);
    wire.adapter = adapter;
    mutex_unlock(&wire.receiving);
}

static ssize_t read_frames(struct file *file, char __user *into, size_t size, loff_t *offset)
{
    struct outgoing *outgoing;
    size_t done = 0;

    if (size < sizeof(struct frame))
        return -EINVAL;
    if (wait_event_interruptible(wire.readable, !list_empty_careful(&wire.unsent)))
        return -ERESTARTSYS;
    while (size - done >= sizeof(struct frame) && (outgoing = take_unsent())) {
        bool failed = copy_to_user(into + done, &outgoing->frame, sizeof(struct frame));

        kfree(outgoing);
        if (failed)
            return -EFAULT;
        done += sizeof(struct frame);
    }
    return done;
}

static ssize_t write_frames(struct file *file, const char __user *from, size_t size, loff_t *offset)
{
    size_t done = 0;

    mutex_lock(&wire.receiving);
    while (done < size) {
        size_t part = min(size - done, sizeof(struct frame) - wire.incoming_size);

        if (copy_from_user((char *)&wire.incoming + wire.incoming_size, from + done, part))
            break;
        done += part;
        wire.incoming_size = (wire.incoming_size + part) % sizeof(struct frame);
        if (!wire.incoming_size)
            take_frame(&wire.incoming);
    }
    mutex_unlock(&wire.receiving);
    return done < size ? -EFAULT : done;
}

static const struct file_operations file_operations = {
    .owner = THIS_MODULE,
    .read = read_frames,
    .write = write_frames,
};

static struct miscdevice file = {
    .minor = MISC_DYNAMIC_MINOR,
    .name = KBUILD_MODNAME,
    .fops = &file_operations,
};

int wire_start(void)
{
    spin_lock_init(&wire.lock);
    INIT_LIST_HEAD(&wire.unsent);
    init_waitqueue_head(&wire.readable);
    mutex_init(&wire.asking);
    init_completion(&wire.answered);
    mutex_init(&wire.receiving);
    return misc_register(&file);
}
