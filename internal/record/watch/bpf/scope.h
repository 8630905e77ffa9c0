// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Decides which rules a thread is in the scope of. A set of rules is a u32 with one bit for each.
#pragma once
#include "records.h"

#define MAX_RULES 32

// A glob as an automaton whose state N is "N characters have matched".
struct pattern {
	u16 advances[256]; // for each byte, the states that it leads on from
	u16 stars;         // the states that any byte may stay in
	u16 matched;
};

const volatile u32 rule_count;
const volatile struct pattern patterns[MAX_RULES];
const volatile u64 warm_ups[MAX_RULES];
u64 began; // when the warm-ups began; 0 until then

struct name {
	union {
		u8 text[16];
		u64 words[2];
	};
};

__noinline int name_matches(u64 rule, struct name *name)
{
	if (rule >= MAX_RULES || !name)
		return false;
	const volatile struct pattern *pattern = &patterns[rule];
	u16 states = 1;
	for (int i = 0; i < sizeof name->text && name->text[i]; i++)
		states = (states & pattern->advances[name->text[i]]) << 1 | (states & pattern->stars);
	return (states & pattern->matched) != 0;
}

__noinline int rules_for_name(struct name *name)
{
	u32 rules = 0;
	for (u32 rule = 0; rule < MAX_RULES && rule < rule_count; rule++)
		rules |= (name_matches(rule, name) & 1) << rule;
	return rules;
}

// warm_rules returns those whose warm-up is over.
__noinline int warm_rules(void)
{
	u64 elapsed = began ? bpf_ktime_get_ns() - began : 0;
	u32 rules = 0;
	for (u32 rule = 0; rule < MAX_RULES && rule < rule_count; rule++) {
		// Without a branch, whose paths the verifier would multiply.
		u64 left = elapsed - warm_ups[rule];
		barrier_var(left);
		rules |= (left >> 63 ^ 1) << rule;
	}
	return rules;
}

EXPORT_TYPE(struct, pattern);
