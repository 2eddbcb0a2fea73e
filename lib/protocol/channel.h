/* Messages between the supervisor, the two processes inside, and the proxy. */
#pragma once

#include "util/error.h"

/* Where the processes inside keep their end. */
enum {
	CHANNEL_FD = 3
};

/* The type of a channel's sockets. */
#ifdef __APPLE__
#define CHANNEL_TYPE SOCK_STREAM
#else
#define CHANNEL_TYPE SOCK_SEQPACKET
#endif

enum message_type {
	/* To the supervisor. */
	MESSAGE_FAILED = 1, /* value is an errno, and text says what failed */
	MESSAGE_STEP,	    /* text is for the log */
	MESSAGE_LISTENER,   /* carries the seccomp listener */
	MESSAGE_WAITING,    /* for a request; from a reaper, value is its id */
	MESSAGE_READY,	    /* the command is confined */
	MESSAGE_NO_EXEC,    /* value is the outcome */
	MESSAGE_STOPPED,    /* value is the signal */
	MESSAGE_EXITED,	    /* value is the wait status; other processes linger */
	MESSAGE_QUIET,	    /* they seem idle; the same message answers, with 0 if so */
	MESSAGE_SERVER,	 /* from a monitor; value is a port that something has begun to listen on */
	MESSAGE_WARNING, /* text is for the user */
	MESSAGE_DONE,	 /* value is the wait status; from init, every process is gone */
	MESSAGE_PING,	 /* in a live sandbox, when a host wants to be heard; it is sent back */
	MESSAGE_ENDING,	 /* init is about to kill a live sandbox; has limit_hit or imposed */
	/* From the proxy: text is the target, perhaps with a space and a grant. */
	/* It carries a socket, on which MESSAGE_ALLOW comes back if the host lets this one through.
	 */
	MESSAGE_DENIED, /* value is the port of the client */
	/* From the proxy: carries a socket, for the same message with an IP socket. See ports.h. */
	MESSAGE_DIAL,	      /* value is a port */
	MESSAGE_CERTIFICATES, /* from the proxy: text is the next part of what clients are to trust
			       */
	/* To the proxy. */
	MESSAGE_SECRETS,   /* carries the socket of secrets.h; the certificates and MESSAGE_READY
			      answer */
	MESSAGE_PUBLISHED, /* carries a listening socket of the host's; value is where it leads */
	MESSAGE_PROXY_SOCKET, /* carries a listening socket, which leads to text if that is set */
	MESSAGE_CLIENT, /* value is the port of the next client, and text its destination if any */
	MESSAGE_ALLOW,	/* text is one more entry of `hosts` */
	/* To init. */
	MESSAGE_GO,    /* only with run_tree_limits(); value is the set that cgroups hold */
	MESSAGE_BEGUN, /* has a timeout that init could not know of, or 0 for none */
	MESSAGE_BUSY,  /* the supervisor is at long work of its own, and not blocked */
	MESSAGE_ID,    /* value is a process id; carries a socket for a bool, whether it was used */
	MESSAGE_SIGNAL,
	MESSAGE_SIGNAL_GROUP,
	MESSAGE_TERMINATE,
	MESSAGE_KILL,
};

struct message {
	enum message_type type;
	int value;
	int error;	     /* the code of a failure, if it is not SBX_ESETUP */
	int family;	     /* of the socket that MESSAGE_DIAL asks for */
	int limit_hit;	     /* a guarantee, or 0 */
	sbx_outcome imposed; /* by init, in the place of a supervisor that was held up */
	int stays;	     /* a reaper goes on, for the command's background processes */
	int is_last;	     /* a reaper takes no more commands */
	int64_t owner; /* of a server: its reaper or 0, and on the way to init its socket's inode */
	int64_t leftovers;
	int64_t timeout_ms;
	int64_t cpu_us;
	int64_t command_cpu_us;
	int64_t max_rss_kb;
	char text[1024];
};

bool channel_send(int channel, const struct message *message);
bool channel_send_fd(int channel, const struct message *message, int fd);
/* Gives 1 for a message, 0 for none yet, and -1 once the other side is gone. fd may be NULL. */
int channel_receive(int channel, struct message *message, int *fd);
/* Waits for a message that carries no descriptor. */
bool channel_await(int channel, struct message *message);
/* Reports a failed set-up along with errno, and exits. */
_Noreturn void channel_fail(int channel, const sbx_error *error);
