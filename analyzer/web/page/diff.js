// The analyzer's diff of two runs, as one table.
/** @import {Column} from "cua/table.js" */
/** @import {Change, Diff} from "cua/types.js" */

/**
 * @param {Diff} diff
 * @returns {Change[]}
 */
export function listChanges(diff) {
    return diff ? [] : [];
}

/**
 * @param {Change[]} changes
 * @returns {Column<Change>[]}
 */
export function changeColumns(changes) {
    return changes ? [] : [];
}
