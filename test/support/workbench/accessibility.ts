import axe from 'axe-core';

/** The serious and critical faults that axe finds in a webview, a line each. */
export async function accessibilityFaults(frame) {
  await frame.evaluate(axe.source);
  const { violations, passes } = await frame.evaluate('axe.run(document)');
  if (passes.length === 0) throw new Error('axe found nothing to examine.');
  return violations
    .filter(({ impact }) => impact === 'serious' || impact === 'critical')
    .flatMap(({ id, nodes }) => nodes.map(({ html, failureSummary }) => `${id}: ${html} ${failureSummary}`));
}
