import { createRequire } from 'node:module';
import * as z from 'zod';
import { newTask } from '../../src/core/task/task';
import { openStore } from '../../src/store/store';

export const wasmPath = createRequire(import.meta.url).resolve('sql.js/dist/sql-wasm.wasm');

export function recordingLogger() {
  const lines = [];
  const at = (level) => (message) => void lines.push(`${level}: ${message}`);
  return { lines, info: at('info'), warn: at('warn'), error: at('error') };
}

export const open = (home, options = {}, migrations = undefined) =>
  openStore({ home, wasmPath, logger: recordingLogger(), ...options }, migrations);

const agent = { name: 'claude', account: '' };
const lists = { steps: [], fallback: [], context: [], allowTools: [], denyTools: [], args: [], repos: [] };
const spec = {
  ...lists,
  continueOnFailure: true,
  agent: 'claude',
  permissions: 'edits',
  plans: 'ask',
  priority: 'normal',
  isolation: 'worktree',
  land: { when: 'manual' },
};

export const sampleTask = (id, { title = id, state = 'queued', repos = ['/repo'], batch = 'batch', ...rest } = {}) => ({
  ...newTask(
    {
      ...{ id, agent, after: [], fallbacks: [], batch: { key: batch } },
      spec: { ...spec, title },
      status: state === 'running' ? { state, phase: 'step' } : { state },
      workspace: {
        repos: repos.map((path) => ({ path, baseCommit: 'c', settings: { copy: [], scripts: {} } })),
        inventory: [],
      },
    },
    1,
  ),
  ...rest,
});

export const sampleSession = (id, task, rest = {}) => ({
  ...{ id, task, attempt: 1, kind: 'run', label: 'true', owner: 'task', startedAtMs: 1 },
  ...{ activity: 'working', activitySinceMs: 1, evidence: '', ...rest },
});

export const sampleQuestion = (id, task, rest = {}) => ({
  ...{
    id,
    task,
    key: id,
    kind: 'question',
    text: 'Which?',
    parts: [],
    attempt: 1,
    askedAtMs: 1,
    state: 'open',
    ...rest,
  },
});

export const anything = z.unknown();

export const sampleEvent = (task) => ({ type: 'task.queued', task, title: task, at: '2026-01-01T00:00:00.000Z' });

export const ids = (rows) => rows.map(({ id }) => id);

/** Saves enough that closing the store takes a snapshot. */
export async function closeWithSnapshot(store) {
  store.write({ values: { padding: Array(50).fill('x'.repeat(4000)) } });
  await store.close();
}
