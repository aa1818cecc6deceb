// Elements. Text only ever enters the page as text nodes, so no name in a trace can become markup.

/** @typedef {Node | string | false | null | undefined} Child what is not a node or text is left out */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...Child} children
 */
export function make(tag, className = "", ...children) {
    const element = document.createElement(tag);
    if (className) element.className = className;
    fill(element, ...children);
    return element;
}

/**
 * @param {Element} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
    element.replaceChildren(...children.flatMap((child) => child || []));
}

/**
 * @param {string} className
 * @param {() => void} action
 * @param {...Child} children
 */
export function button(className, action, ...children) {
    const element = make("button", className, ...children);
    element.addEventListener("click", action);
    return element;
}

/** @param {string} id */
export function byId(id) {
    return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Says in the page what went wrong.
 * @param {unknown} error
 */
export function complain(error) {
    byId("failure").hidden = false;
    byId("failure").textContent = error instanceof Error ? error.message : String(error);
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export function clamp(value, low, high) {
    return Math.max(low, Math.min(high, value));
}

/**
 * Follows a press to its release.
 * @param {PointerEvent} press
 * @param {(event: PointerEvent) => void} onMove from the moment that it has become a drag
 * @param {() => void} [onClick] if it never did
 */
export function followDrag(press, onMove, onClick) {
    const element = /** @type {HTMLElement} */ (press.currentTarget);
    const done = new AbortController();
    const options = { signal: done.signal };
    let dragged = false;
    /** @param {PointerEvent} event */
    const move = (event) => {
        dragged ||= Math.hypot(event.clientX - press.clientX, event.clientY - press.clientY) > 3;
        if (dragged) onMove(event);
    };
    element.setPointerCapture(press.pointerId);
    element.addEventListener("pointermove", move, options);
    element.addEventListener("pointerup", () => dragged || onClick?.(), options);
    element.addEventListener("lostpointercapture", () => done.abort(), options);
}
