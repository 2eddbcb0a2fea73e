/* SPDX-License-Identifier: MIT */
/*
 * libsbx for C++17: move-only owners of the objects in sbx.h, whose manual pages apply.
 * - A failure throws sbx::Error. So do a NUL inside a string, and using a moved-from object.
 * - Objects may be destroyed in any order, and the strings that they return are copies.
 * - Threads may share a Manager, a Sandbox, an ExecEnv and a Result.
 * - get() lends the C object.
 */
#ifndef SBX_HPP
#define SBX_HPP

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "sbx.h"

namespace sbx
{

class Error : public std::runtime_error
{
public:
	Error(int code, const std::string &message) : std::runtime_error(message), code_(code) {}

	/* One of the SBX_E* constants. */
	int code() const noexcept { return code_; }

private:
	int code_;
};

/* The host has changed these paths since, so a ChangeSet was not undone or applied. */
class ConflictError : public Error
{
public:
	ConflictError(const Error &refusal, std::vector<std::string> paths)
		: Error(refusal),
		  paths_(std::make_shared<std::vector<std::string>>(std::move(paths)))
	{
	}

	const std::vector<std::string> &paths() const noexcept { return *paths_; }

private:
	/* Shared, so that copying the exception cannot throw. */
	std::shared_ptr<const std::vector<std::string>> paths_;
};

/* As in C, these may gain values in later releases. */

enum class Stream {
	in = SBX_STDIN,
	out = SBX_STDOUT,
	err = SBX_STDERR
};

enum class StreamMode {
	standard = SBX_STREAM_DEFAULT,
	capture = SBX_STREAM_CAPTURE,
	pipe = SBX_STREAM_PIPE,
	inherit = SBX_STREAM_INHERIT,
	null = SBX_STREAM_NULL,
	merge = SBX_STREAM_MERGE,
};

enum class Preference {
	automatic = SBX_PREFERENCE_AUTO,
	required = SBX_PREFERENCE_REQUIRE,
	forbidden = SBX_PREFERENCE_FORBID,
};

enum class Risk {
	unstated = SBX_RISK_UNSTATED,
	low = SBX_RISK_LOW,
	medium = SBX_RISK_MEDIUM,
	high = SBX_RISK_HIGH,
	critical = SBX_RISK_CRITICAL,
};

enum class Backend {
	none = SBX_BACKEND_NONE,
	ulimit = SBX_BACKEND_ULIMIT,
	seccomp = SBX_BACKEND_SECCOMP,
	seatbelt = SBX_BACKEND_SEATBELT,
	docker = SBX_BACKEND_DOCKER,
};

enum class Outcome {
	exited = SBX_OUTCOME_EXITED,
	signaled = SBX_OUTCOME_SIGNALED,
	timeout = SBX_OUTCOME_TIMEOUT,
	limit = SBX_OUTCOME_LIMIT,
	cancelled = SBX_OUTCOME_CANCELLED,
	not_found = SBX_OUTCOME_NOT_FOUND,
	not_executable = SBX_OUTCOME_NOT_EXECUTABLE,
};

enum class Op {
	read = SBX_OP_READ,
	write = SBX_OP_WRITE,
	exec = SBX_OP_EXEC,
	network = SBX_OP_NETWORK,
	socket = SBX_OP_SOCKET,
	syscall = SBX_OP_SYSCALL,
};

enum class EventType {
	denial = SBX_EVENT_DENIAL,
	listen = SBX_EVENT_LISTEN,
	ask = SBX_EVENT_ASK,
};

enum class Answer {
	no = SBX_ANSWER_NO,
	once = SBX_ANSWER_ONCE,
	always = SBX_ANSWER_ALWAYS,
};

enum class ChangeKind {
	added = SBX_CHANGE_ADDED,
	modified = SBX_CHANGE_MODIFIED,
	deleted = SBX_CHANGE_DELETED,
};

enum class OnConflict {
	refuse = 0,
	force = SBX_CHANGES_FORCE, /* replace the host's version, and keep it in the new set */
};

enum class Tool {
	read = SBX_TOOL_READ,
	write = SBX_TOOL_WRITE,
	search = SBX_TOOL_SEARCH,
	fetch = SBX_TOOL_FETCH,
	shell = SBX_TOOL_SHELL,
};

namespace detail
{

/* Supplies the last argument of a fallible function, and throws what it stores there. */
template <typename Function, typename... Arguments>
void call(Function function, Arguments... arguments)
{
	sbx_error *error = nullptr;
	const int code = function(arguments..., &error);
	const std::unique_ptr<sbx_error, void (*)(sbx_error *)> owned(error, sbx_error_free);

	if (code < 0)
		throw Error(code, error ? sbx_error_message(error) : sbx_error_name(code));
}

/* The same for one whose output comes just before that. */
template <typename Output, typename Function, typename... Arguments>
Output make(Function function, Arguments... arguments)
{
	Output output{};

	call(function, arguments..., &output);
	return output;
}

template <typename Function, typename... Arguments>
std::string make_text(Function function, Arguments... arguments)
{
	const std::unique_ptr<char, void (*)(char *)> text(make<char *>(function, arguments...),
							   sbx_string_free);

	return text.get();
}

inline const char *c_str(const std::string &text)
{
	if (text.find('\0') != std::string::npos)
		throw Error(SBX_EINVAL, "a string holds a NUL");
	return text.c_str();
}

/* A list that ends with a null pointer, and lasts as long as the strings. */
inline std::vector<const char *> c_strs(const std::vector<std::string> &texts)
{
	std::vector<const char *> list(texts.size() + 1);

	std::transform(texts.begin(), texts.end(), list.begin(), c_str);
	return list;
}

inline std::optional<std::string> maybe(const char *text)
{
	return text ? std::optional<std::string>(text) : std::nullopt;
}

inline std::vector<std::string> strings(const char *const *list)
{
	std::vector<std::string> copy;

	for (; list && *list; list++)
		copy.emplace_back(*list);
	return copy;
}

inline std::string_view known(const char *name) noexcept
{
	return name ? name : "unknown";
}

inline Error system_error(const char *action, int cause)
{
	return {SBX_ESYSTEM, std::string(action) + ": " + std::generic_category().message(cause)};
}

/* Returns when fd is ready, or earlier. */
inline void await(int fd, short events)
{
	pollfd watched{fd, events, 0};

	if (poll(&watched, 1, -1) < 0 && errno != EINTR)
		throw system_error("poll", errno);
}

/* A write() whose broken pipe is only an error, whatever the host does with SIGPIPE. */
inline ssize_t write_quietly(int fd, std::string_view bytes) noexcept
{
#ifdef F_SETNOSIGPIPE
	fcntl(fd, F_SETNOSIGPIPE, 1);
	return ::write(fd, bytes.data(), bytes.size());
#else
	sigset_t broken, mask, pending;
	const timespec no_time{};

	sigemptyset(&broken);
	sigaddset(&broken, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &broken, &mask);
	sigpending(&pending);

	const ssize_t written = ::write(fd, bytes.data(), bytes.size());
	const int cause = errno;

	/* A short write raises it too. One that was pending before is the host's. */
	if (written != static_cast<ssize_t>(bytes.size()) && !sigismember(&pending, SIGPIPE))
		sigtimedwait(&broken, nullptr, &no_time);
	pthread_sigmask(SIG_SETMASK, &mask, nullptr);
	errno = cause;
	return written;
#endif
}

template <typename Object>
class Owner
{
public:
	Owner(const Owner &) = delete;
	Owner &operator=(const Owner &) = delete;

	const Object *get() const { return checked(); }
	Object *get() { return checked(); }

protected:
	Owner(Object *object, void (*release)(Object *)) noexcept : object_(object, release) {}
	Owner(Owner &&) noexcept = default;
	Owner &operator=(Owner &&) noexcept = default;
	~Owner() = default;

	/* For the calls that change nothing which a caller can see. */
	Object *checked() const
	{
		if (!object_)
			throw Error(SBX_EINVAL, "the object has been moved from");
		return object_.get();
	}

private:
	std::unique_ptr<Object, void (*)(Object *)> object_;
};

} // namespace detail

inline std::string_view version() noexcept
{
	return sbx_version();
}

/* As spelled in JSON. */
inline std::string_view name(Backend backend) noexcept
{
	return detail::known(sbx_backend_name(static_cast<sbx_backend>(backend)));
}

inline std::string_view name(Outcome outcome) noexcept
{
	return detail::known(sbx_outcome_name(static_cast<sbx_outcome>(outcome)));
}

inline std::string_view name(Op op) noexcept
{
	return detail::known(sbx_op_name(static_cast<sbx_op>(op)));
}

inline std::string_view name(ChangeKind kind) noexcept
{
	return detail::known(sbx_change_kind_name(static_cast<sbx_change_kind>(kind)));
}

class Policy : public detail::Owner<sbx_policy>
{
public:
	Policy() : Policy(detail::make<sbx_policy *>(sbx_policy_new)) {}

	static Policy parse(const std::string &text)
	{
		return Policy(detail::make<sbx_policy *>(sbx_policy_parse, detail::c_str(text)));
	}

	static Policy load(const std::string &path)
	{
		return Policy(detail::make<sbx_policy *>(sbx_policy_load, detail::c_str(path)));
	}

	/* A list key appends. */
	Policy &set(const std::string &key, const std::string &value)
	{
		detail::call(sbx_policy_set, get(), detail::c_str(key), detail::c_str(value));
		return *this;
	}

private:
	explicit Policy(sbx_policy *policy) noexcept : Owner(policy, sbx_policy_free) {}
};

class Spec : public detail::Owner<sbx_spec>
{
public:
	Spec(const std::vector<std::string> &argv) : Owner(create(argv), sbx_spec_free) {}
	Spec(std::initializer_list<std::string> argv) : Owner(create(argv), sbx_spec_free) {}

	Spec &arg0(const std::string &name) { return set(sbx_spec_set_arg0, detail::c_str(name)); }
	Spec &cwd(const std::string &path) { return set(sbx_spec_set_cwd, detail::c_str(path)); }

	Spec &env(const std::string &name, const std::string &value)
	{
		return set(sbx_spec_set_env, detail::c_str(name), detail::c_str(value));
	}

	Spec &unset_env(const std::string &name)
	{
		return set(sbx_spec_set_env, detail::c_str(name), nullptr);
	}

	Spec &mount(const std::string &source, const std::string &target, bool writable = false)
	{
		return set(sbx_spec_add_mount, detail::c_str(source), detail::c_str(target),
			   writable);
	}

	/* Zero is no timeout. */
	Spec &timeout(std::chrono::milliseconds time)
	{
		return set(sbx_spec_set_timeout, time.count());
	}

	/* Any bytes, for standard input. */
	Spec &input(std::string_view bytes)
	{
		return set(sbx_spec_set_input, bytes.empty() ? "" : bytes.data(), bytes.size());
	}

	Spec &stream(Stream which, StreamMode mode)
	{
		return set(sbx_spec_set_stream, static_cast<sbx_stream>(which),
			   static_cast<sbx_stream_mode>(mode));
	}

	/* Keeps a duplicate of fd. */
	Spec &stream_fd(Stream which, int fd)
	{
		return set(sbx_spec_set_stream_fd, static_cast<sbx_stream>(which), fd);
	}

	Spec &pty(unsigned int rows, unsigned int columns)
	{
		return set(sbx_spec_set_pty, rows, columns);
	}

	Spec &preference(Preference value)
	{
		return set(sbx_spec_set_preference, static_cast<sbx_preference>(value));
	}

	Spec &risk(Risk value) { return set(sbx_spec_set_risk, static_cast<sbx_risk>(value)); }

	Spec &justification(const std::string &text)
	{
		return set(sbx_spec_set_justification, detail::c_str(text));
	}

	/* Such as "write=/srv/cache/". Needs approval. */
	Spec &request_grant(const std::string &grant)
	{
		return set(sbx_spec_request_grant, detail::c_str(grant));
	}

private:
	static sbx_spec *create(const std::vector<std::string> &argv)
	{
		return detail::make<sbx_spec *>(sbx_spec_new, detail::c_strs(argv).data());
	}

	template <typename Function, typename... Arguments>
	Spec &set(Function function, Arguments... arguments)
	{
		detail::call(function, get(), arguments...);
		return *this;
	}
};

struct Denial {
	Op op;
	std::string target;
	std::optional<std::string> program;
	int64_t count;
	bool routine;
	std::optional<std::string> grant;    /* "KEY=VALUE" that would allow it */
	std::string rule{};		     /* what refused it, in words for a person */
	std::optional<std::string> advice{}; /* set if the grant gives more than it seems to */
};

struct Change {
	std::string path; /* relative to the workspace, or absolute outside it */
	ChangeKind kind;
};

namespace detail
{

template <typename Accessor, typename Object>
std::vector<Change> changes(Accessor accessor, const Object *object)
{
	std::vector<Change> all;
	sbx_change_kind kind{};

	while (const char *path = accessor(object, all.size(), &kind))
		all.push_back({path, static_cast<ChangeKind>(kind)});
	return all;
}

inline Denial copy(const sbx_denial *denial)
{
	return {static_cast<Op>(sbx_denial_op(denial)),
		sbx_denial_target(denial),
		maybe(sbx_denial_program(denial)),
		sbx_denial_count(denial),
		sbx_denial_routine(denial),
		maybe(sbx_denial_grant(denial)),
		sbx_denial_rule(denial),
		maybe(sbx_denial_advice(denial))};
}

} // namespace detail

class Event : public detail::Owner<sbx_event>
{
public:
	EventType type() const { return static_cast<EventType>(sbx_event_type(get())); }
	/* For Process::answer(). 0 unless the event is a question. */
	int64_t id() const { return sbx_event_id(get()); }

	std::optional<Denial> denial() const
	{
		const sbx_denial *lent = sbx_event_denial(get());

		return lent ? std::optional(detail::copy(lent)) : std::nullopt;
	}

	/* A server's port, and the host's port that leads to it. Each is 0 if there is none. */
	unsigned int port() const { return sbx_event_port(get()); }
	unsigned int host_port() const { return sbx_event_host_port(get()); }
	std::optional<std::string> grant() const { return detail::maybe(sbx_event_grant(get())); }
	std::string json() const { return detail::make_text(sbx_event_json, get()); }

private:
	friend class Process;

	explicit Event(sbx_event *event) noexcept : Owner(event, sbx_event_free) {}
};

class Result : public detail::Owner<sbx_result>
{
public:
	using Duration = std::chrono::duration<double, std::milli>;

	Backend backend() const { return static_cast<Backend>(sbx_result_backend(get())); }
	Outcome outcome() const { return static_cast<Outcome>(sbx_result_outcome(get())); }
	/* -1 unless the command exited by itself. */
	int exit_code() const { return sbx_result_exit_code(get()); }
	/* 0 unless a signal ended the command. */
	int signal() const { return sbx_result_signal(get()); }
	/* As a shell would say it. */
	int status() const { return sbx_result_status(get()); }
	std::optional<std::string> limit() const { return detail::maybe(sbx_result_limit(get())); }
	std::string out() const { return bytes(sbx_result_stdout); }
	std::string err() const { return bytes(sbx_result_stderr); }
	bool truncated() const { return sbx_result_truncated(get()); }
	int64_t stdout_dropped() const { return sbx_result_stdout_dropped(get()); }
	int64_t stderr_dropped() const { return sbx_result_stderr_dropped(get()); }
	Duration wall_time() const { return Duration(sbx_result_wall_ms(get())); }
	Duration cpu_time() const { return Duration(sbx_result_cpu_ms(get())); }
	int64_t max_rss_kb() const { return sbx_result_max_rss_kb(get()); }
	int64_t leftovers_killed() const { return sbx_result_leftovers_killed(get()); }
	std::vector<std::string> waived() const
	{
		return detail::strings(sbx_result_waived(get()));
	}
	std::vector<std::string> warnings() const
	{
		return detail::strings(sbx_result_warnings(get()));
	}
	std::vector<std::string> env_dropped() const
	{
		return detail::strings(sbx_result_env_dropped(get()));
	}
	/* Whether the command failed, and met a denial that is not routine. */
	bool denied() const { return sbx_result_denied(get()); }
	bool denials_observed() const { return sbx_result_denials_observed(get()); }
	std::string json() const { return detail::make_text(sbx_result_json, get()); }

	std::vector<Change> changes() const { return detail::changes(sbx_result_change, get()); }

	/* For ChangeSet::open(). Empty if no change was kept. */
	std::optional<std::string> changes_id() const
	{
		return detail::maybe(sbx_result_changes_id(get()));
	}

	std::vector<Denial> denials() const
	{
		std::vector<Denial> all;

		while (const sbx_denial *one = sbx_result_denial(get(), all.size()))
			all.push_back(detail::copy(one));
		return all;
	}

private:
	friend class ExecEnv;
	friend class Manager;
	friend class Process;

	explicit Result(sbx_result *result,
			void (*release)(sbx_result *) = sbx_result_free) noexcept
		: Owner(result, release)
	{
	}

	std::string bytes(const char *(*accessor)(const sbx_result *, size_t *)) const
	{
		size_t length = 0;
		const char *start = accessor(get(), &length);

		return {start, length};
	}
};

/* What an approver is asked. */
struct Request {
	std::vector<std::string> argv;
	std::optional<std::string> cwd;
	std::optional<std::string> justification;
	Risk risk;
	std::vector<std::string> grants; /* "backend=none" stands for no sandbox at all */
	const Result *denied;		 /* lent for the call; null if the spec itself asks */
};

/* Each is called on the thread that needs it. What it throws is lost, and counts as a refusal. */
using Approver = std::function<bool(const Request &)>;
using Logger = std::function<void(std::string_view line)>;

namespace detail
{

/* The library can call these for as long as anything that a manager made is alive. */
struct Callbacks {
	Approver approver;
	Logger logger;
};

} // namespace detail

struct Chunk {
	Stream stream;
	std::string bytes;
};

/*
 * Destroying it kills whatever still runs. signal(), cancel() and resize() may be called while
 * another thread reads or waits, and one thread may write() while another reads.
 */
class Process : public detail::Owner<sbx_process>
{
public:
	/* Becomes readable when there is news for wait_for(). Only poll it. */
	int fd() const { return sbx_process_fd(get()); }

	/* The host's end of a piped stream or of the terminal, or -1. The process owns it. */
	int stream_fd(Stream which) const
	{
		return sbx_process_stream_fd(get(), static_cast<sbx_stream>(which));
	}

	void close(Stream which)
	{
		sbx_process_close_stream(get(), static_cast<sbx_stream>(which));
	}

	/* Waits for output on either piped stream. Empty once both have ended. */
	std::optional<Chunk> read()
	{
		for (;;) {
			std::array<pollfd, 2> outputs = {watch(Stream::out), watch(Stream::err)};

			if (outputs[0].fd < 0 && outputs[1].fd < 0)
				return std::nullopt;
			if (poll(outputs.data(), outputs.size(), -1) < 0 && errno != EINTR)
				throw detail::system_error("poll", errno);
			/* They take turns, so that a flood on one cannot hold up the other. */
			if (outputs[last_ == Stream::out].revents)
				last_ = last_ == Stream::out ? Stream::err : Stream::out;
			if (!outputs[last_ == Stream::err].revents)
				continue;
			if (std::string bytes = read_some(last_); !bytes.empty())
				return Chunk{last_, std::move(bytes)};
		}
	}

	/*
	 * Blocks until all is sent to the piped input. False, with no SIGPIPE, if that is
	 * closed.
	 */
	bool write(std::string_view bytes)
	{
		const int input = stream_fd(Stream::in);

		if (input < 0)
			throw Error(SBX_EINVAL, "standard input is not an open pipe or terminal");
		while (!bytes.empty()) {
			const ssize_t written = detail::write_quietly(input, bytes);

			if (written >= 0)
				bytes.remove_prefix(static_cast<size_t>(written));
			else if (errno == EPIPE || errno == EIO)
				return false;
			else if (errno == EAGAIN) /* a terminal whose output is captured */
				detail::await(input, POLLOUT);
			else if (errno != EINTR)
				throw detail::system_error("write", errno);
		}
		return true;
	}

	/* The result is given once. A command blocks on a pipe that nobody reads. */
	Result wait() { return Result(detail::make<sbx_result *>(sbx_process_wait, get(), -1)); }

	/* Empty while the run goes on. */
	std::optional<Result> wait_for(std::chrono::milliseconds time)
	{
		try {
			return Result(detail::make<sbx_result *>(
				sbx_process_wait, get(), std::max<int64_t>(time.count(), 0)));
		} catch (const Error &error) {
			if (error.code() != SBX_EAGAIN)
				throw;
			return std::nullopt;
		}
	}

	/* Waits for the next event. Empty after the last. Not while another thread waits. */
	std::optional<Event> next_event() { return take_event(true); }
	/* Empty if none has arrived. From the first call on, fd() is readable while one waits. */
	std::optional<Event> try_event() { return take_event(false); }

	void answer(int64_t id, Answer reply)
	{
		detail::call(sbx_process_answer, get(), id, static_cast<sbx_answer>(reply),
			     nullptr);
	}

	/* Answer::always, with this grant in place of the suggested one. A failure is a no. */
	void answer(int64_t id, const std::string &grant)
	{
		if (grant.find('\0') != std::string::npos)
			answer(id, Answer::no);
		detail::call(sbx_process_answer, get(), id, SBX_ANSWER_ALWAYS,
			     detail::c_str(grant));
	}

	int take_stop() { return sbx_process_take_stop(get()); }
	void signal(int number) { detail::call(sbx_process_signal, get(), number); }
	/* Sends SIGTERM to the whole tree, and SIGKILL after limits.kill_delay. Does not wait. */
	void cancel() { detail::call(sbx_process_cancel, get()); }

	void resize(unsigned int rows, unsigned int columns)
	{
		detail::call(sbx_process_resize, get(), rows, columns);
	}

private:
	friend class ExecEnv;

	explicit Process(sbx_process *process) noexcept : Owner(process, sbx_process_free) {}

	std::optional<Event> take_event(bool waits)
	{
		for (;;) {
			try {
				auto *event =
					detail::make<sbx_event *>(sbx_process_next_event, get());

				return event ? std::optional(Event(event)) : std::nullopt;
			} catch (const Error &error) {
				if (error.code() != SBX_EAGAIN)
					throw;
			}
			if (!waits)
				return std::nullopt;
			detail::await(fd(), POLLIN);
		}
	}

	pollfd watch(Stream which) const
	{
		return {ended_[which == Stream::err] ? -1 : stream_fd(which), POLLIN, 0};
	}

	std::string read_some(Stream which)
	{
		std::array<char, 16384> space;
		const ssize_t got = ::read(stream_fd(which), space.data(), space.size());

		if (got > 0)
			return {space.data(), static_cast<size_t>(got)};
		/* A terminal ends with EIO. */
		if (got == 0 || errno == EIO)
			ended_[which == Stream::err] = true;
		else if (errno != EINTR && errno != EAGAIN)
			throw detail::system_error("read", errno);
		return {};
	}

	std::array<bool, 2> ended_{};
	Stream last_ = Stream::err;
};

class ExecEnv : public detail::Owner<sbx_exec_env>
{
public:
	Result run() const { return Result(detail::make<sbx_result *>(sbx_run, get())); }
	Process spawn() const { return Process(detail::make<sbx_process *>(sbx_spawn, get())); }

	/* Asks the approver for the grants that a denied run suggests, and gives the retry. */
	ExecEnv escalate(const Result &denied) const
	{
		return {detail::make<sbx_exec_env *>(sbx_escalate, get(), denied.get()),
			callbacks_};
	}

	/* For the host's own posix_spawn(), in cwd(). These two last as long as the ExecEnv. */
	char *const *argv() const { return const_cast<char *const *>(exported().first); }
	char *const *envp() const { return const_cast<char *const *>(exported().second); }
	std::string cwd() const { return sbx_exec_env_cwd(get()); }
	std::optional<std::string> arg0() const { return detail::maybe(sbx_exec_env_arg0(get())); }

	/* Whether the output of such a run shows an access that the policy refuses. */
	bool likely_denied(int exit_code, std::string_view output) const
	{
		return sbx_likely_denied(get(), exit_code, output.data(), output.size());
	}

	/* The environment as the command will see it. */
	std::vector<std::string> command_env() const
	{
		return detail::strings(sbx_exec_env_command_env(get()));
	}

	Backend backend() const { return static_cast<Backend>(sbx_exec_env_backend(get())); }
	/* Whether a refused call will wait for an answer. */
	bool asks() const { return sbx_exec_env_asks(get()); }

	std::chrono::milliseconds timeout() const
	{
		return std::chrono::milliseconds(sbx_exec_env_timeout(get()));
	}

	std::optional<std::string> justification() const
	{
		return detail::maybe(sbx_exec_env_justification(get()));
	}

	std::vector<std::string> grants() const
	{
		return detail::strings(sbx_exec_env_grants(get()));
	}

	std::vector<std::string> waived() const
	{
		return detail::strings(sbx_exec_env_waived(get()));
	}

	std::vector<std::string> warnings() const
	{
		return detail::strings(sbx_exec_env_warnings(get()));
	}

	std::string json() const { return detail::make_text(sbx_exec_env_json, get()); }

private:
	friend class Manager;
	friend class Sandbox;

	ExecEnv(sbx_exec_env *env, std::shared_ptr<detail::Callbacks> callbacks) noexcept
		: Owner(env, sbx_exec_env_free), callbacks_(std::move(callbacks))
	{
	}

	std::pair<const char *const *, const char *const *> exported() const
	{
		std::pair<const char *const *, const char *const *> lists;

		detail::call(sbx_exec_env_export, get(), &lists.first, &lists.second);
		return lists;
	}

	std::shared_ptr<detail::Callbacks> callbacks_;
};

class Verdict : public detail::Owner<sbx_verdict>
{
public:
	bool allowed() const { return sbx_verdict_allowed(get()); }
	std::string target() const { return sbx_verdict_target(get()); }
	/* The rule that decided, in words for a person. */
	std::string rule() const { return sbx_verdict_rule(get()); }
	std::optional<std::string> grant() const { return detail::maybe(sbx_verdict_grant(get())); }
	std::optional<std::string> advice() const
	{
		return detail::maybe(sbx_verdict_advice(get()));
	}
	std::string json() const { return detail::make_text(sbx_verdict_json, get()); }

private:
	friend class Manager;

	explicit Verdict(sbx_verdict *verdict) noexcept : Owner(verdict, sbx_verdict_free) {}
};

class Manager : public detail::Owner<sbx_manager>
{
public:
	/* Without an approver, every escalation is refused. The logger is for `debug: true`. */
	explicit Manager(const Policy &policy = Policy(), Approver approver = {},
			 Logger logger = {})
		: Owner(detail::make<sbx_manager *>(sbx_manager_new, policy.get()),
			sbx_manager_free),
		  callbacks_(std::make_shared<detail::Callbacks>(
			  detail::Callbacks{std::move(approver), std::move(logger)}))
	{
		if (callbacks_->approver)
			detail::call(sbx_manager_set_approver, get(), approve, callbacks_.get());
		if (callbacks_->logger)
			detail::call(sbx_manager_set_logger, get(), log, callbacks_.get());
	}

	ExecEnv transform(const Spec &spec) const
	{
		return {detail::make<sbx_exec_env *>(sbx_transform, checked(), spec.get()),
			callbacks_};
	}

	Result run(const Spec &spec) const { return transform(spec).run(); }
	Process spawn(const Spec &spec) const { return transform(spec).spawn(); }

	/* Runs it again for as long as the approver grants what was denied. */
	Result run_escalating(const Spec &spec) const
	{
		return Result(
			detail::make<sbx_result *>(sbx_run_escalating, checked(), spec.get()));
	}

	Verdict check(Op op, const std::string &target) const
	{
		return Verdict(detail::make<sbx_verdict *>(
			sbx_check, checked(), static_cast<sbx_op>(op), detail::c_str(target)));
	}

	/* For a tool of the host's own. The default directory is the workspace. */
	Verdict check_tool(Tool tool, const std::string &target,
			   const std::optional<std::string> &cwd = {}) const
	{
		return Verdict(detail::make<sbx_verdict *>(
			sbx_check_tool, checked(), static_cast<sbx_tool>(tool),
			cwd ? detail::c_str(*cwd) : nullptr, detail::c_str(target)));
	}

	/* Adds a verdict to the audit log, if there is one, under the name of the tool. */
	void audit(const Verdict &verdict, const std::string &tool) const
	{
		detail::call(sbx_audit_verdict, checked(), verdict.get(), detail::c_str(tool));
	}

	/* The back end that would run a spec. */
	Backend select() const { return backend(sbx_select, nullptr); }
	Backend select(const Spec &spec) const { return backend(sbx_select, spec.get()); }
	/* The strongest that this host has. */
	Backend detect() const { return backend(sbx_detect); }
	/* The policy in plain words. */
	std::string explain() const { return detail::make_text(sbx_explain, checked()); }
	std::string doctor_json() const { return detail::make_text(sbx_doctor_json, checked()); }

	std::optional<std::string> audit_path() const
	{
		return detail::maybe(sbx_manager_audit_path(get()));
	}

private:
	friend class ChangeSet;
	friend class Sandbox;

	template <typename Function, typename... Arguments>
	Backend backend(Function function, Arguments... arguments) const
	{
		return static_cast<Backend>(
			detail::make<sbx_backend>(function, checked(), arguments...));
	}

	static bool approve(void *context, const sbx_spec *spec, const char *const *grants,
			    const sbx_result *denied) noexcept
	{
		const Result lent(const_cast<sbx_result *>(denied), [](sbx_result *) {});

		try {
			return static_cast<detail::Callbacks *>(context)->approver(
				{detail::strings(sbx_spec_argv(spec)),
				 detail::maybe(sbx_spec_cwd(spec)),
				 detail::maybe(sbx_spec_justification(spec)),
				 static_cast<Risk>(sbx_spec_risk(spec)), detail::strings(grants),
				 denied ? &lent : nullptr});
		} catch (...) {
			return false;
		}
	}

	static void log(void *context, const char *line) noexcept
	{
		try {
			static_cast<detail::Callbacks *>(context)->logger(line);
		} catch (...) {
			return;
		}
	}

	std::shared_ptr<detail::Callbacks> callbacks_;
};

/*
 * One sandbox that serves many commands, in turn or at once. Destroying a private one kills all
 * that runs in it, and waits until that is gone. A named one goes on until stop().
 */
class Sandbox : public detail::Owner<sbx_sandbox>
{
public:
	/* Without a name it is private, and also ends with the host, however that dies. */
	explicit Sandbox(const Manager &manager, const std::optional<std::string> &name = {})
		: Sandbox(detail::make<sbx_sandbox *>(sbx_sandbox_start, manager.checked(),
						      name ? detail::c_str(*name) : nullptr),
			  manager.callbacks_)
	{
	}

	/* One that any process of this user has started. */
	static Sandbox open(const std::string &name)
	{
		return {detail::make<sbx_sandbox *>(sbx_sandbox_open, detail::c_str(name)),
			nullptr};
	}

	/* This user's named sandboxes. */
	static std::string list_json() { return detail::make_text(sbx_sandbox_list_json); }

	/* The spec can have no mounts or grants of its own. */
	ExecEnv transform(const Spec &spec) const
	{
		return {detail::make<sbx_exec_env *>(sbx_sandbox_transform, checked(), spec.get()),
			callbacks_};
	}

	Result run(const Spec &spec) const { return transform(spec).run(); }
	Process spawn(const Spec &spec) const { return transform(spec).spawn(); }

	/* Such as "write=/srv/out/", also for running processes. No approver is asked. */
	void grant(const std::string &setting)
	{
		detail::call(sbx_sandbox_grant, get(), detail::c_str(setting));
	}

	/* The port of the host's loopback at which one of the sandbox's is published. */
	unsigned int host_port(unsigned int port) const
	{
		return detail::make<unsigned int>(sbx_sandbox_host_port, get(), port);
	}

	std::optional<std::string> name() const { return detail::maybe(sbx_sandbox_name(get())); }
	/* Its commands, background processes, ports and grants at this moment. */
	std::string status_json() const { return detail::make_text(sbx_sandbox_json, get()); }
	/* Sends SIGTERM to every process, and SIGKILL after limits.kill_delay. Waits for the end.
	 */
	void stop() { detail::call(sbx_sandbox_stop, get()); }

private:
	Sandbox(sbx_sandbox *sandbox, std::shared_ptr<detail::Callbacks> callbacks) noexcept
		: Owner(sandbox, sbx_sandbox_free), callbacks_(std::move(callbacks))
	{
	}

	std::shared_ptr<detail::Callbacks> callbacks_;
};

/*
 * What one run changed, or would change. Destroying the object leaves the set on the disk. Paths
 * are relative to the workspace, and a folder stands for all below it.
 */
class ChangeSet : public detail::Owner<sbx_changes>
{
public:
	using Paths = std::vector<std::string>;

	static ChangeSet open(const Manager &manager, const std::string &id)
	{
		return find(manager, detail::c_str(id));
	}

	/* The newest that is neither undone nor applied, and that no undo made. */
	static ChangeSet newest(const Manager &manager) { return find(manager, nullptr); }

	/* The sets of the manager's workspace, newest first. */
	static std::string list_json(const Manager &manager)
	{
		return detail::make_text(sbx_changes_list_json, manager.checked());
	}

	std::string id() const { return sbx_changes_id(get()); }
	std::vector<Change> changes() const { return detail::changes(sbx_changes_path, get()); }
	std::string json() const { return detail::make_text(sbx_changes_json, get()); }

	/* A patch that git apply takes, and a summary of it. */
	std::string diff() const { return describe(nullptr, 0); }
	std::string diff(const Paths &paths) const
	{
		return describe(detail::c_strs(paths).data(), 0);
	}
	std::string diff_stat() const { return describe(nullptr, SBX_CHANGES_STAT); }

	std::string diff_stat(const Paths &paths) const
	{
		return describe(detail::c_strs(paths).data(), SBX_CHANGES_STAT);
	}

	/* These give the set that takes the call back, unless nothing had to change. */
	std::optional<ChangeSet> undo(OnConflict on = OnConflict::refuse)
	{
		return carry_out(sbx_changes_undo, nullptr, on);
	}

	std::optional<ChangeSet> apply(OnConflict on = OnConflict::refuse)
	{
		return carry_out(sbx_changes_apply, nullptr, on);
	}

	/* No overloads, since an empty list in braces would then stand for the whole set. */
	std::optional<ChangeSet> undo_paths(const Paths &paths, OnConflict on = OnConflict::refuse)
	{
		return carry_out(sbx_changes_undo, detail::c_strs(paths).data(), on);
	}

	std::optional<ChangeSet> apply_paths(const Paths &paths, OnConflict on = OnConflict::refuse)
	{
		return carry_out(sbx_changes_apply, detail::c_strs(paths).data(), on);
	}

	/* Removes the set from the disk, and leaves the workspace as it is. */
	void drop() { detail::call(sbx_changes_drop, get()); }

private:
	explicit ChangeSet(sbx_changes *set) noexcept : Owner(set, sbx_changes_free) {}

	static ChangeSet find(const Manager &manager, const char *id)
	{
		return ChangeSet(
			detail::make<sbx_changes *>(sbx_changes_open, manager.checked(), id));
	}

	std::string describe(const char *const *paths, unsigned int flags) const
	{
		return detail::make_text(sbx_changes_diff, get(), paths, flags);
	}

	std::optional<ChangeSet> carry_out(decltype(sbx_changes_undo) *action,
					   const char *const *paths, OnConflict on)
	{
		try {
			auto *made = detail::make<sbx_changes *>(action, get(), paths,
								 static_cast<unsigned int>(on));

			return made ? std::optional(ChangeSet(made)) : std::nullopt;
		} catch (const Error &error) {
			Paths conflicts;

			if (error.code() != SBX_EREFUSED || !sbx_changes_conflict(get(), 0))
				throw;
			while (const char *path = sbx_changes_conflict(get(), conflicts.size()))
				conflicts.emplace_back(path);
			throw ConflictError(error, std::move(conflicts));
		}
	}
};

} // namespace sbx

#endif
