/* --ask: the user's terminal, which sbx keeps to itself, and what is asked on it. */
#pragma once

#include "cli/run/questions.h"

/* sequences.c: following the escape sequences in a stream, as a terminal does. */

struct sequences {
	enum {
		SEQUENCE_NONE,
		SEQUENCE_ESCAPE,
		SEQUENCE_CONTROL,
		SEQUENCE_STRING
	} state;
	bool has_had_string; /* as those that set a colour or report a title are */
};

/* Gives true if the byte is part of a sequence. */
bool sequences_feed(struct sequences *sequences, unsigned char byte);

/* terminal.c: but for the first, each does nothing without --ask. */

enum {
	TERMINAL_NO_KEY = -1,
	TERMINAL_NOISE = -2, /* part of an escape sequence, which may be the terminal's reply */
	TERMINAL_GONE = -3
};

/* Fails if there is none. */
void terminal_open(void);
/* Replaces each of the command's streams that could reach the terminal with one that is relayed. */
void terminal_give(sbx_spec *spec);
/* Fails if a descriptor that the command is to get is the user's terminal. */
void terminal_keep_from(int fd);
/* Relays what it can without waiting. */
void terminal_relay(struct waiting *waiting);
/* Passes on a signal that was typed. False if the command has no terminal to send it. */
bool terminal_signal(int number);
/* Shows the output that is left, and gives the terminal its modes back. */
void terminal_flush(void);
/* Call it once the spec and its ExecEnvs are freed. */
void terminal_close(void);
/* Stops the relay, and takes the keys one at a time. False while sbx is in the background. */
bool terminal_hold(void);
void terminal_release(void);
/* Whether the command may have changed the palette since the last call. */
bool terminal_take_recoloured(void);
/* A byte, or one of the values above. With TERMINAL_NO_KEY it says what to wait for. */
int terminal_key(struct waiting *waiting);
void terminal_write(const char *text);

/* save.c */

/* Remembers the --policy file as it is before the command runs. Gives its path, or NULL. */
const char *save_open(void);
/* Its text at that time, or NULL. */
const char *save_text(void);
/* Adds the grant to that file. Gives NULL, or why it cannot, which the caller frees. */
char *save_grant(const char *grant);

/* policy_text.c */

/* The policy's text with the grant added and all else kept, or NULL with the reason in *why. */
char *policy_text_add(const char *text, const char *grant, const char **why);
/* The same for any key, with a value that is written as YAML already. */
char *policy_text_put(const char *text, const char *key, const char *yaml, const char **why);
