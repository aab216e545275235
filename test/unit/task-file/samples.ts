import { inspectTasks, readTasks } from '../../../src/core/task-file/read-tasks';
import { readRepoConfig } from '../../../src/core/task-file/repo-config';

export const configText = `
setup: [npm ci, npm run build]
teardown: docker compose down
copy: .env
scripts: { docs: npm run docs }
mcpServers:
  tracker: { command: node, args: tracker.js, env: { PORT: 80 } }
  wiki: { url: "https://wiki.example/mcp" }
`;
export const config = readRepoConfig(configText, 'config.yaml');
const nowMs = Date.parse('2030-01-10T12:00:00Z');
export const context = { config, defaultAgent: 'claude', agentNames: ['claude', 'codex'], nowMs };
export const read = (text, more = {}) => readTasks({ text, name: 'tasks.yaml' }, { ...context, ...more });
export const spec = (text, more = {}) => read(text, more)[0].spec;
export const problems = (text) => inspectTasks({ text, name: 'tasks.yaml' }, context).problems;

export const everything = `
defaults: { agent: codex, model: small, check: npm test, env: { A: one } }
tasks:
  - id: api
    title: 导出 — Добавить экспорт
    prompt: |
      Add GET /export
      and test it.
    fallback: [gemini]
    reviewer: { agent: claude, model: large, rounds: 1, instructions: Be strict. }
    permissions: auto
    plans: accept
    context: [docs/api.md]
    instructions: Be brief.
    allow: [npm run, npx mocha]
    allowTools: ['Bash(npm:*)']
    denyTools: [WebFetch]
    args: [--verbose]
    env: { B: two }
    priority: high
    retry: { attempts: 2, delay: 1m, backoff: linear }
    timeout: 2h
    budget: 5
    schedule: { cron: 0 2 * * *, zone: Europe/Paris }
    questions: { after: 5m, then: skip }
    respawn: { preset: overnight, maxCycles: 7, init: false, kickstart: Go on., clearAbove: 50% }
    base: develop
    repos: [., { path: ../web, base: next }]
    land: { when: auto, strategy: rebase, push: true }
  - after: [api]
    agent: claude
    isolation: none
    continueOnFailure: false
    check: { script: docs, repairs: 1 }
    draft: true
    steps:
      - run: { script: docs }
      - mcp: { server: tracker, tool: get_issue, args: { number: 12, ratio: 1.50 } }
      - { name: write, prompt: Update the guide., model: large }
`;
