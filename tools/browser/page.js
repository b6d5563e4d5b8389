/**
 * What the browser tools do inside a page.
 * @param {string} request one of the functions at the end
 * @param {?Object} parameters
 * @returns {Promise<{value?: *, error?: {code: string, message: string, hint: string}}>}
 */
async function edgeclaw(request, parameters) {
  /** @typedef {{by?: string, value: string}} Locator */
  const maxText = 50000, maxHTML = 1e6;
  /** @type {Map<string, WeakRef<Element>>} the last snapshot's references */
  const references = globalThis.edgeclawReferences ??= new Map();
  const controls = /^(link|button|textbox|searchbox|checkbox|radio|combobox|slider|spinbutton|switch|tab|option|menuitem\w*)$/;
  const lookAgain = 'browser_snapshot lists what is on the page';

  /** @type {(code: string, message: string, hint: string) => never} */
  const fail = (code, message, hint) => { throw {code, message, hint}; };
  /** @type {(text: ?string, limit?: number) => string} */
  const tidy = (text, limit = 200) => (text ?? '').replace(/\s+/g, ' ').trim().slice(0, limit);
  /** @type {(ms: number) => Promise<void>} A timer never fires where scripts are off; this does. */
  const sleep = ms => new Promise(wake => AbortSignal.timeout(ms).addEventListener('abort', () => wake()));
  /** @type {(e: Element) => boolean} */
  const visible = e => e.checkVisibility({visibilityProperty: true}) && [...e.getClientRects()].some(r => r.width && r.height);
  /** @type {(e: ?Element) => string} */
  const textOf = e => e?.innerText ?? e?.textContent ?? '';
  /** @type {(root?: ParentNode) => Element[]} every element, those in open shadow trees too */
  const all = (root = document) => [...root.querySelectorAll('*')].flatMap(e => e.shadowRoot ? [e, ...all(e.shadowRoot)] : e);
  /** @type {(text: string) => {content: string, truncated: boolean}} */
  const bounded = text => ({content: text.slice(0, maxText).toWellFormed(), truncated: text.length > maxText});
  /** @type {(e: Element) => Iterable<Node>} those that are drawn */
  const childrenOf = e => e.assignedNodes?.().length ? e.assignedNodes() : (e.shadowRoot ?? e).childNodes;
  /** @type {(page?: Document) => string} with that of the frames from its own site */
  const pageText = (page = document) => [textOf(page.body ?? page.documentElement), ...all(page).flatMap(e =>
    e.matches('frame,iframe') && e.contentDocument && visible(e) ? pageText(e.contentDocument) : [...e.shadowRoot?.children ?? []].filter(visible).map(textOf),
  )].join('\n').trim();

  /** @type {(e: Element) => string} */
  const roleOf = e => e.getAttribute('role') || (e.localName === 'input'
    ? {checkbox: 'checkbox', radio: 'radio', range: 'slider', number: 'spinbutton', search: 'searchbox',
      button: 'button', submit: 'button', reset: 'button', image: 'button', file: 'button'}[e.type] ?? 'textbox'
    : e.matches('a[href]') ? 'link'
    : e.matches('h1,h2,h3,h4,h5,h6') ? 'heading'
    : e.matches('textarea,[contenteditable]:not([contenteditable=false])') ? 'textbox'
    : e.matches('button,summary,[onclick]') ? 'button'
    : {select: 'combobox', img: 'img', nav: 'navigation', main: 'main', form: 'form', dialog: 'dialog', iframe: 'iframe', frame: 'iframe', p: 'paragraph',
      ul: 'list', ol: 'list', li: 'listitem', table: 'table', tr: 'row', td: 'cell', th: 'columnheader'}[e.localName] ?? '');
  /** @type {(e: Element) => string} */
  const labelOf = e => tidy(e.getAttribute('aria-label') ||
    (e.getAttribute('aria-labelledby') ?? '').split(' ').map(id => textOf(document.getElementById(id))).join(' ').trim() ||
    [...e.labels ?? []].flatMap(label => [...label.childNodes]).filter(node => node !== e).map(textOf).join(' '));
  /** @type {(e: Element) => string} */
  const nameOf = e => labelOf(e) || tidy(e.matches('input[type=button],input[type=submit],input[type=reset]') ? e.value || e.type
    : e.matches('input,select,textarea') ? e.placeholder : textOf(e)) || tidy(e.alt || e.title || e.querySelector('img')?.alt);

  /** @type {(text: ?string) => string} without the signs and icons round it */
  const fold = text => tidy(text, Infinity).toLowerCase().replace(/^[^\p{L}\p{N}+\-]+(?=.*[\p{L}\p{N}])|(?<=[\p{L}\p{N}])[\s:*….]+$/gu, '');
  /** @type {(text: string, part: string) => boolean} so that Lock is not in Unlock, nor Zone 1 in Zone 12 */
  const hasWords = (text, part) => {
    const splitsWord = (/** @type {number} */ at) => at > 0 && /^[\p{Ll}\p{N}]{2}/u.test(text.slice(at - 1, at + 1));
    for (let at = part ? text.indexOf(part) : -1; at >= 0; at = text.indexOf(part, at + 1)) {
      if (!splitsWord(at) && !splitsWord(at + part.length)) return true;
    }
    return false;
  };
  /** @type {(elements: Element[], describe: (e: Element) => ?string, wanted: string) => Element[]} whole matches, or else those with its words */
  const named = (elements, describe, wanted) => {
    wanted = tidy(wanted).toLowerCase();
    const texts = elements.map(e => tidy(describe(e), Infinity).toLowerCase());
    const whole = elements.filter((_, i) => wanted && texts[i] === wanted);
    return whole.length ? whole : elements.filter((_, i) => hasWords(texts[i], wanted));
  };
  /** @type {(text: string) => Element[]} the innermost elements with a text, controls first */
  const withText = text => {
    const isControl = (/** @type {Element} */ e) => controls.test(roleOf(e));
    const found = named(all().filter(visible), e => isControl(e) ? nameOf(e) : textOf(e), text);
    const parents = new Set(found.map(e => e.parentElement));
    return [...found.filter(isControl), ...found.filter(e => !parents.has(e))];
  };
  /** @type {(locator: Locator) => Element[]} */
  const matches = ({by, value}) => {
    switch (by) {
      case 'role': return all().filter(e => roleOf(e) === value.toLowerCase());
      case 'text': return withText(value);
      case 'label': return named(all(), labelOf, value);
      case 'placeholder': return named(all(), e => e.getAttribute('placeholder'), value);
      case 'testid': return all().filter(e => e.getAttribute('data-testid') === value);
    }
    value = value.trim();
    if (/^@e\d+$/.test(value)) return [references.get(value)?.deref()].filter(e => e?.isConnected);
    if (value.startsWith('text=')) return withText(value.slice(5).replace(/^(["'])(.*)\1$/, '$2'));
    try {
      const found = [...document.querySelectorAll(value)];
      return found.length ? found : all().filter(e => e.matches(value));
    } catch {
      return []; // it may still be a control's text
    }
  };
  /** @type {(e: Element) => boolean} A styled switch hides its input, and shows the label. */
  const shown = e => visible(e) || e.matches('[type=checkbox],[type=radio]') && [...e.labels ?? []].some(visible);
  /** @type {() => Element[]} */
  const allControls = () => all().filter(e => controls.test(roleOf(e)) && e.type !== 'hidden');
  /** @type {(name: string) => Element[]} */
  const controlsCalled = name => {
    const wanted = tidy(name).toLowerCase(), list = wanted ? allControls() : [];
    const exact = list.filter(e => nameOf(e).toLowerCase() === wanted);
    return exact.length ? exact : list.filter(e => fold(nameOf(e)) === wanted);
  };
  /** @type {(locator: Locator) => Element[]} matches, and the controls with that very name */
  const candidates = locator => {
    const found = matches(locator);
    // CSS would take the label "Title" for <title>.
    const isLabel = /^[A-Z][a-z]+( [A-Za-z]+)*$/.test(locator.value.trim());
    if (locator.by || !isLabel && found.some(visible)) return found;
    return [...controlsCalled(locator.value), ...found];
  };
  /** @type {(locator: Locator) => Element} A name is never guessed at, since the button may be a pump's. */
  const find = locator => {
    const found = candidates(locator), quoted = JSON.stringify(tidy(locator.value)), wanted = fold(locator.value);
    const namesakes = locator.by ? [] : controlsCalled(locator.value).filter(e => shown(e) && found.includes(e));
    if (namesakes.some(e => e.href ? e.href !== namesakes[0].href : !e.contains(namesakes[0]) && !namesakes[0].contains(e))) {
      fail('invalid_args', `${namesakes.length} controls are called ${quoted}`, 'give a reference from browser_snapshot, or CSS');
    }
    if (found.length) return found.find(shown) ?? found[0];
    const near = allControls().filter(shown).map(nameOf).filter(name => wanted && name.length < 60 && fold(name).includes(wanted)).slice(0, 5);
    return fail('not_found', `nothing on the page matches ${quoted}`, /^@e\d/.test(locator.value)
      ? 'a reference lasts until the page changes; take a new browser_snapshot'
      : near.length ? `did you mean ${near.map(name => JSON.stringify(name)).join(' or ')}?` : lookAgain);
  };
  /** @type {(e: Element) => Element} */
  const usable = e => {
    if (!visible(e)) fail('failed', `that <${e.localName}> is hidden`, 'wait for it with browser_wait_for, or first open what holds it');
    if (e.matches(':disabled')) fail('failed', `that <${e.localName}> is disabled`, 'do first what the page needs to enable it');
    e.scrollIntoView({block: 'center', inline: 'center', behavior: 'instant'});
    return e;
  };

  /** @type {Object<string, (parameters: *) => *>} */
  const functions = {
    describe: async ({name, args}) => ({...await functions[name](args), title: tidy(document.title, 1000), url: location.href.slice(0, 9000)}),
    readiness: () => document.readyState,
    breathe: () => sleep(50),
    status: () => ({status: performance.getEntriesByType('navigation')[0]?.responseStatus}),
    size: () => ({width: document.documentElement.scrollWidth, height: document.documentElement.scrollHeight}),
    read: () => bounded(pageText()),
    visible: ({element}) => ({visible: candidates(element).some(visible)}),
    present: ({selector, text}) => ({
      found: (!selector || candidates({value: selector}).some(visible)) && (!text || tidy(pageText(), Infinity).includes(tidy(text, Infinity))),
    }),
    text({element}) {
      const e = find(element), {content, truncated} = bounded(e.matches('input:not([type=password]),textarea,select') ? e.value : textOf(e));
      return {text: content, truncated};
    },
    async still() {
      let changed = false;
      const observer = new MutationObserver(() => { changed = true; });
      observer.observe(document, {subtree: true, childList: true, characterData: true});
      await sleep(500);
      observer.disconnect();
      return !changed;
    },
    /** What is shown, with shadow trees in their places. */
    html() {
      /** @type {(text: string) => string} */
      const escape = text => text.slice(0, maxHTML).replace(/[&<"]/g, sign => `&#${sign.charCodeAt(0)};`);
      const kept = /^(href|alt|start|colspan|rowspan|aria-hidden|role|class|id)$/;
      let html = `<title>${escape(tidy(document.title, 1000))}</title><base href="${escape(document.baseURI)}">`;
      /** @type {(node: Node) => void} */
      const walk = node => {
        if (html.length > maxHTML) return;
        if (node.nodeType === Node.TEXT_NODE) html += escape(node.data);
        if (node.nodeType !== Node.ELEMENT_NODE || node.matches('svg,noscript') || getComputedStyle(node).display === 'none') return;
        if (node.matches('frame,iframe')) {
          if (node.src && (node.localName === 'frame' || node.contentDocument)) html += `<frame src="${escape(node.src)}">`;
          return;
        }
        if (node.matches('input,textarea,select')) { // its attributes have only what it began with
          const value = node.type === 'password' ? '' : node.selectedOptions ? [...node.selectedOptions].map(o => o.label).join(' ') : node.value;
          html += node.localName === 'input' ? `<input type="${node.type}" value="${escape(value)}"${node.checked ? ' checked' : ''}>` : `<textarea>${escape(value)}</textarea>`;
          return;
        }
        html += `<${node.localName}${[...node.attributes].filter(a => kept.test(a.name) && a.value.length < 2000).map(a => ` ${a.name}="${escape(a.value)}"`).join('')}>`;
        for (const child of childrenOf(node)) walk(child);
        if (node.localName !== 'br') html += `</${node.localName}>`;
      };
      walk(document.body ?? document.documentElement);
      return {html: html.slice(0, maxHTML).toWellFormed(), cut: html.length > maxHTML};
    },
    scroll({direction, amount}) {
      const [left, top] = {up: [0, -amount], down: [0, amount], left: [-amount, 0], right: [amount, 0]}[direction];
      const canScroll = (/** @type {Element} */ e) => top ? e.scrollHeight > e.clientHeight : e.scrollWidth > e.clientWidth;
      const page = document.scrollingElement ?? document.documentElement;
      // Many applications fix the page, and scroll a pane in it.
      const pane = canScroll(page) ? page : all().filter(e => canScroll(e) && /auto|scroll/.test(getComputedStyle(e).overflow))
        .sort((a, b) => b.clientWidth * b.clientHeight - a.clientWidth * a.clientHeight)[0] ?? page;
      pane.scrollBy({left, top, behavior: 'instant'});
      return {scrollX: pane.scrollLeft, scrollY: pane.scrollTop};
    },
    focus({element}) { usable(find(element)).focus(); },
    reach({element, verb}) {
      const found = find(element), box = found.control ?? found;
      if (verb === 'check' && !/checkbox|radio|switch/.test(roleOf(box))) fail('failed', `that <${box.localName}> cannot be checked`, lookAgain);
      const e = usable(visible(found) ? found : found.labels?.[0] ?? found), r = [...e.getClientRects()].find(r => r.width && r.height);
      const x = (Math.max(r.left, 0) + Math.min(r.right, innerWidth)) / 2, y = (Math.max(r.top, 0) + Math.min(r.bottom, innerHeight)) / 2;
      const top = e.getRootNode().elementFromPoint(x, y);
      if (!top || !e.contains(top) && !top.contains(e) && top.closest('label')?.control !== e) {
        fail('failed', `that <${e.localName}> is ${top ? `covered by a <${top.localName}>: ${tidy(textOf(top), 80)}` : 'off the screen'}`, 'close what covers it first');
      }
      return {x, y, tag: e.localName, text: nameOf(e), checked: box.checked ?? box.ariaChecked === 'true'};
    },
    /** Gets a field ready for typing, or sets one that takes none and returns true. */
    edit({element, text, replace}) {
      const found = find(element), e = usable(found.control ?? found);
      e.focus();
      if (e.matches('select,input:is([type=date],[type=time],[type=datetime-local],[type=month],[type=week],[type=range],[type=color])')) {
        const options = [...e.options ?? []].filter(o => !o.matches(':disabled')), before = e.value, similar = named(options, o => o.label, text);
        const option = options.find(o => tidy(o.label) === tidy(text)) ?? options.find(o => o.value === text) ?? (similar.length === 1 ? similar[0] : null);
        if (option) e.selectedIndex = option.index;
        if (!e.options) e.value = text;
        if (e.options ? !option : e.value !== text.toLowerCase() && e.value !== text) {
          if (!e.options) e.value = before;
          fail('invalid_args', `that <${e.localName}> does not take ${JSON.stringify(tidy(text))}`,
            e.options ? `it has ${tidy(options.map(o => o.label).join(', '), 1000)}` : `give a ${e.type} as HTML writes it, within the field's bounds`);
        }
        for (const type of ['input', 'change']) e.dispatchEvent(new Event(type, {bubbles: true}));
        return true;
      }
      if (!e.matches(':read-write')) fail('failed', `that <${e.localName}> takes no text`, lookAgain);
      // The browser would drop what does not fit, and say nothing.
      const result = (replace ? '' : e.value ?? '') + text;
      if (e.type === 'number' && !/^([-+]?[\d.,]*(e[-+]?\d*)?)$/i.test(result.trim())) fail('invalid_args', 'that <input> takes only a number', 'give one, with no unit');
      if (e.maxLength >= 0 && result.replaceAll('\r\n', '\n').length > e.maxLength) fail('invalid_args', `that <${e.localName}> takes at most ${e.maxLength} characters`, 'give a shorter text');
      if (e.select) e.select(); else getSelection().selectAllChildren(e);
      if (!replace) getSelection().modify('move', 'forward', 'documentboundary');
      return false;
    },
    snapshot({interactive, compact, depth}) {
      references.clear();
      let text = '';
      /** @type {(node: Node, level: number) => void} */
      const walk = (node, level) => {
        if (text.length > maxText || depth && level >= depth) return;
        const bullet = '  '.repeat(level) + '- ';
        if (node.nodeType === Node.TEXT_NODE && !interactive && tidy(node.data)) text += `${bullet}text ${JSON.stringify(tidy(node.data, 1000))}\n`;
        if (!(node instanceof Element) || !node.checkVisibility({visibilityProperty: true}) && !shown(node) && getComputedStyle(node).display !== 'contents') return;
        const role = roleOf(node), control = controls.test(role), leaf = control || role === 'heading' || role === 'img';
        const frame = role === 'iframe' && /^http/.test(node.src) && node.src.slice(0, 2000);
        const listed = control || frame || !interactive && (role || !compact);
        if (listed) {
          const reference = `@e${references.size + 1}`, name = leaf ? nameOf(node) : labelOf(node);
          const value = /box|slider|spin/.test(role) && role !== 'checkbox' && node.type !== 'password' && tidy(node.value);
          references.set(reference, new WeakRef(node));
          text += bullet + [role || node.localName, name && JSON.stringify(name), reference, value && `value=${JSON.stringify(value)}`,
            frame && `url=${frame}`, node.checked && 'checked', node.disabled && 'disabled'].filter(Boolean).join(' ') + '\n';
        }
        if (listed && leaf && !node.querySelector('a[href],button,input,select,textarea')) return;
        for (const child of childrenOf(node)) walk(child, listed ? level + 1 : level);
      };
      walk(document.body ?? document.documentElement, 0);
      const {content, truncated} = bounded(text);
      return {snapshot: content, truncated};
    },
  };
  try {
    return {value: await functions[request](parameters)};
  } catch (error) {
    if (error instanceof Error) throw error;
    return {error};
  }
}
