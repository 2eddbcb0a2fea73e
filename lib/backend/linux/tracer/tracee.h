struct tracer {
	int unused;
};
