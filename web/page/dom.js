// Builds elements. Text only ever becomes a text node, so no name can be taken for markup.

/**
 * @param {string} tag
 * @param {string} className
 * @param {...(Node | string)} children
 * @returns {HTMLElement}
 */
export function element(tag, className, ...children) {
  const result = document.createElement(tag);
  result.className = className;
  result.append(...children);
  return result;
}

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} kind
 * @returns {T}
 */
export function find(id, kind) {
  const result = document.getElementById(id);
  if (!(result instanceof kind)) {
    throw new Error(`the page has no ${kind.name} #${id}`);
  }
  return result;
}

/** @type {(id: string) => HTMLElement} */
export const part = (id) => find(id, HTMLElement);

/**
 * Leaves the content alone if it reads the same, which keeps a reader's selection and focus.
 * @param {string} id
 * @param {HTMLElement[]} children
 */
export function fill(id, children) {
  const parent = part(id);
  const isSame = parent.children.length === children.length &&
      children.every((child, index) => child.isEqualNode(parent.children[index]));
  if (!isSame) {
    parent.replaceChildren(...children);
  }
}

/** @type {(number: number) => string} */
export const grouped = (number) => number.toLocaleString('en-US');
