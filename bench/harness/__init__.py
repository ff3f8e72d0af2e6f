"""The parts of the race: workloads, contenders, timing, checks, targets and reports."""
