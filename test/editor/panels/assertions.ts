import assert from 'node:assert/strict';
import { accessibilityFaults } from '../../support/workbench/accessibility';

export const HOSTILE = '<img src=x onerror=alert(1)> [go](command:workbench.action.quit)';

/** The text must be there to read, as it was written, and must have made no element. */
export async function assertStaysText(frame, selector) {
  await frame.locator(selector, { hasText: HOSTILE }).first().waitFor();
  assert.equal(await frame.locator('img, a:not([href="#"])').count(), 0);
  assert.ok(!(await frame.locator('main').innerText()).includes('[31m'));
}

export async function assertAccessibleInEveryTheme(window, selector, name) {
  const frame = await window.webview(selector);
  for (const [theme, kind] of Object.entries({ light: 'light', contrast: 'high-contrast', dark: 'dark' })) {
    await window.theme(theme);
    await frame.locator(`body.vscode-${kind}`).waitFor();
    await window.screenshot(`${name} ${theme}`);
    assert.deepEqual(await accessibilityFaults(frame), [], `In the ${theme} theme`);
  }
}
