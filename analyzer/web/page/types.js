// The documents that analyzer/web/documents.c and labels.c write. Only the type checker reads this.
// Instants are nanoseconds from the start of the trace.

/** @typedef {Record<string, number>} Breakdown nanoseconds by category */

/**
 * @typedef {[id: number, tid: number, name: string, start: number, end: number, depth: number,
 *   critical: boolean]} ThreadRow
 * @typedef {[id: number, parent: number, pid: number, name: string, command: string,
 *   start: number, end: number, category: number, phases: number[],
 *   threads: ThreadRow[]]} ProcessRow each phase is two numbers: its kind and its start
 */

/**
 * @typedef {object} RunDocument
 * @property {string[]} command
 * @property {number} wall_ns
 * @property {boolean} has_waits
 * @property {number} started_s
 * @property {number} calls
 * @property {number[]} call_density
 * @property {string[]} categories
 * @property {string[]} used those in which any thread spent time
 * @property {string[]} notes
 * @property {ProcessRow[]} processes parents first
 */

/**
 * @typedef {object} Change
 * @property {string} name
 * @property {string} detail
 * @property {string} [category]
 * @property {number} base_ns
 * @property {number} new_ns
 * @property {number} delta_ns
 * @property {boolean} significant
 * @property {boolean} regressed
 */

/**
 * @typedef {object} Diff
 * @property {string} verdict
 * @property {string[]} notes
 * @property {Change} wall
 * @property {Change[]} phases
 * @property {Change[]} categories
 * @property {Change[]} hotspots
 * @property {Change[]} commands
 * @property {Change[]} apis
 */

/** @typedef {{runs: RunDocument[], diff?: Diff}} Model the second run is the baseline */

/**
 * @typedef {object} Hotspot
 * @property {string} category
 * @property {string} phase
 * @property {string} target
 * @property {string} site
 * @property {string} function the probed one that it lay in
 * @property {boolean} sampled
 * @property {number} total_ns
 * @property {number} max_ns
 * @property {number} count
 * @property {number} thread of its longest piece, as are the next two
 * @property {number} start_ns
 * @property {number} duration_ns
 */

/**
 * @typedef {object} Api
 * @property {string} symbol
 * @property {string} name
 * @property {string} library
 * @property {number} calls
 * @property {number} unfinished
 * @property {number} total_ns
 * @property {number} self_ns
 * @property {number} min_ns
 * @property {number} p50_ns
 * @property {number} p99_ns
 * @property {number} max_ns
 * @property {number} overhead_ns
 * @property {Breakdown} waits
 * @property {{from_ns: number, count: number}[]} histogram the octaves that hold calls
 */

/**
 * @typedef {object} SlowCall
 * @property {string} name
 * @property {number} thread
 * @property {number} pid
 * @property {number} tid
 * @property {number} start_ns
 * @property {number} duration_ns
 */

/**
 * @typedef {object} Command
 * @property {string} command
 * @property {string} site
 * @property {number} runs
 * @property {number} total_ns
 * @property {Breakdown} breakdown
 */

/**
 * @typedef {object} Summary
 * @property {number} wall_ns
 * @property {string} verdict
 * @property {Breakdown} breakdown
 * @property {Hotspot[]} hotspots on the critical path; with a filter, all
 * @property {Hotspot[]} background the others
 * @property {Command[]} commands
 * @property {Api[]} apis
 * @property {SlowCall[]} slowest_calls
 */

/**
 * @typedef {object} ProcessDetails
 * @property {string[]} argv
 * @property {number} argc
 * @property {string} cwd
 * @property {string} site
 * @property {number[]} parts of its main thread, by category
 * @property {string} [end]
 * @property {[user: number, system: number, read: number, written: number, faults: number,
 *   rss: number]} [totals]
 */

/**
 * A span (it has a category), a call site (it has a name) or a frame of a stack.
 * @typedef {object} Label
 * @property {string} [category]
 * @property {string} [call]
 * @property {string} [target]
 * @property {string} [site]
 * @property {number} [sampled]
 * @property {number} [timed_out]
 * @property {number} [peer] a process
 * @property {number} [thread] whose span it is, on the critical path
 * @property {string} [name]
 * @property {string} [symbol]
 * @property {string} [library]
 * @property {string} [caller] the function in which the site or frame lies
 * @property {string} [module]
 * @property {number} [offset]
 * @property {string} [file]
 * @property {number} [line]
 * @property {number} [frame] the label of the next frame outwards
 */

/**
 * Row 0 of a thread holds its spans, and row 1 + d its calls of depth d.
 * @typedef {{thread: number, row: number, start: number}} Place
 * @typedef {Place & {end: number}} Match
 * @typedef {{from: number, to: number}} Range
 */

/**
 * @typedef {object} Found
 * @property {number} count of calls and waits
 * @property {boolean} [atLeast] folding may hide more
 * @property {Match | null} longest
 * @property {Match | null} next
 * @property {number[]} processes
 */

export {};
