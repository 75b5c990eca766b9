// @ts-check
// Uses the report page as a reader would, and writes what it saw into this page.
const frame = document.createElement('iframe');
frame.width = '360';
frame.src = '/report';
frame.onload = () => {
  const page = /** @type {Document} */ (frame.contentDocument);
  /** @param {string} selector */
  const all = (selector) => /** @type {HTMLElement[]} */ ([...page.querySelectorAll(selector)]);
  /** @param {string} selector */
  const shown = (selector) => all(selector).filter((element) => element.checkVisibility());
  const verdicts = () => shown('.step').map((step) => step.dataset.verdict);

  const atFirst = [verdicts(), shown('pre').length];
  all('label.passed, label.skipped').forEach((label) => label.click());
  shown('.step > summary').forEach((summary) => summary.click());
  document.title = JSON.stringify({
    atFirst,
    filtered: verdicts(),
    opened: shown('h3').map((heading) => heading.textContent),
    markupIsText: shown('pre').some((wire) => wire.innerText.includes('<script>alert(1)')),
    scripts: page.scripts.length,
    fitsAPhone: page.documentElement.scrollWidth <= page.documentElement.clientWidth,
  });
};
document.body.append(frame);
