import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout } from 'node:timers/promises';
import * as vscode from 'vscode';

/** Lets the workbench and the other extensions finish starting. */
const SETTLE_MS = 6000;

it('activates', async () => {
  const extension = vscode.extensions.getExtension('drover.drover');
  await setTimeout(SETTLE_MS);
  assert.ok(!extension.isActive);
  const delay = monitorEventLoopDelay({ resolution: 1 });
  delay.enable();
  await setTimeout(20);
  const startedAt = performance.now();
  // It resolves once the tree has its rows.
  const api = await extension.activate();
  const filledMs = performance.now() - startedAt;
  await setTimeout(1000);
  assert.equal((await api.list({ limit: 50 })).length, 50);
  writeFileSync(process.env.FIGURES, JSON.stringify({ filledMs, stallMs: delay.max / 1e6 }));
});
