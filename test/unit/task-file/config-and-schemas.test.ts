import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { AjvJsonSchemaValidator } from '@modelcontextprotocol/sdk/validation/ajv';
import { parse } from 'yaml';
import { jsonSchemas } from '../../../src/core/task-file/json-schema';
import { CONFIG_FILE } from '../../../src/core/task-file/config-file';
import {
  inspectRepoConfig,
  loadRepoConfig,
  noRepoConfig,
  readRepoConfig,
} from '../../../src/core/task-file/repo-config';
import { scratch, writeFiles } from '../../support/scratch';
import { config, configText, everything } from './samples';

describe('.drover/config.yaml', () => {
  it('gives its settings and servers', () => {
    assert.deepEqual(config.settings, {
      setup: 'npm ci && npm run build',
      teardown: 'docker compose down',
      copy: ['.env'],
      scripts: { docs: 'npm run docs' },
    });
    assert.deepEqual(config.mcpServers, {
      tracker: { command: 'node', args: ['tracker.js'], env: { PORT: '80' } },
      wiki: { url: 'https://wiki.example/mcp', headers: {} },
    });
    assert.deepEqual(readRepoConfig('# nothing yet', 'config.yaml'), noRepoConfig);
  });

  it('is the defaults when it is not there, but not when it cannot be read', async () => {
    const folder = scratch();
    writeFiles(folder, { 'plain/.drover': '', 'odd/.drover/config.yaml/inside': '' });
    const load = (root) => loadRepoConfig(join(folder, root, CONFIG_FILE), readFile);
    for (const root of ['absent', 'plain']) assert.equal(await load(root), noRepoConfig);
    await assert.rejects(load('odd'), { code: 'EISDIR' });
  });

  it('places its faults', () => {
    const { problems } = inspectRepoConfig('check: make\nsetpu: x\nmcpServers:\n  a: {}', 'config.yaml');
    const message = (line) => problems.find((problem) => problem.line === line).message;
    assert.match(message(1), /under "defaults"/);
    assert.match(message(2), /"setup"/);
    assert.match(message(4), /either "command"/);
  });
});

describe('the JSON Schemas', () => {
  const valid = (name, text) =>
    new AjvJsonSchemaValidator().getValidator(JSON.parse(JSON.stringify(jsonSchemas()[name])))(parse(text)).valid;

  it('accept what the validator accepts', () => {
    for (const text of [everything, 'prompt: x\npriority: High\nbudget: $5\nafter: a', '- prompt: x'])
      assert.ok(valid('task', text), text);
    assert.ok(valid('config', configText));
  });

  it('refuse unknown fields, kinds and keywords', () => {
    for (const text of ['promt: x', 'tasks: [{prompt: x, priority: top}]', 'steps: [http: x]'])
      assert.ok(!valid('task', text), text);
    assert.ok(!valid('config', 'setpu: x'));
  });
});
