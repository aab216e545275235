import { createRequire } from 'node:module';
import { openStore } from '../../src/store/store';

export const wasmPath = createRequire(import.meta.url).resolve('sql.js/dist/sql-wasm.wasm');

export function recordingLogger() {
  const lines = [];
  const at = (level) => (message) => void lines.push(`${level}: ${message}`);
  return { lines, info: at('info'), warn: at('warn'), error: at('error') };
}

export const open = (home, options = {}, migrations = undefined) =>
  openStore({ home, wasmPath, logger: recordingLogger(), ...options }, migrations);

/** The store looks at only these fields of a task, and keeps the rest as they are. */
export const sampleTask = (id, { title = id, state = 'queued', repos = ['/repo'], batch = 'batch', ...rest } = {}) => ({
  id,
  spec: { title },
  status: { state },
  batch: { key: batch },
  workspace: { repos: repos.map((path) => ({ path })) },
  stateSinceMs: 1,
  ...rest,
});

export const sampleEvent = (task) => ({ type: 'task.queued', task, title: task, at: '2026-01-01T00:00:00.000Z' });

export const ids = (rows) => rows.map(({ id }) => id);

/** Saves enough that closing the store takes a snapshot. */
export async function closeWithSnapshot(store) {
  store.write({ values: { padding: Array(50).fill('x'.repeat(4000)) } });
  await store.close();
}
