#!/usr/bin/env node
// A small coding agent that speaks ACP and asks the scripted model. It starts at once, and misbehaves on request:
//   --start=login|version|crash|rubbish|banner   what it does in place of starting well
//   --refused=error|text|nothing|silence         how it passes on a refusal by its model
import { exec } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { parseArgs } from 'node:util';

const { start, refused = 'error' } = parseArgs({ strict: false }).values;
const folder = join(process.env.HOME, '.small-agent');
const tool = (name, ...names) => ({
  type: 'function',
  function: { name, parameters: { properties: Object.fromEntries(names.map((each) => [each, {}])) } },
});
const tools = [tool('bash', 'command'), tool('write', 'path', 'content'), tool('ask_user', 'ask')];
const answers = new Map();
let [sessionId, messages, turn, mode] = [undefined, [], undefined, 'careless'];

const send = (message) => process.stdout.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
const update = (sessionUpdate, fields) =>
  send({ method: 'session/update', params: { sessionId, update: { sessionUpdate, ...fields } } });
const say = (text) => update('agent_message_chunk', { content: { type: 'text', text } });
const ask = (method, params, id = randomUUID()) =>
  new Promise((answer) => answers.set(id, answer) && send({ id, method, params: { sessionId, ...params } }));
const replies = () => messages.filter(({ role }) => role === 'assistant');
const fault = (code, message) => Object.assign(new Error(message), { code });

function remember(...more) {
  messages.push(...more);
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, `${sessionId}.new`), JSON.stringify(messages));
  renameSync(join(folder, `${sessionId}.new`), join(folder, sessionId));
}

async function question(parts) {
  const fields = parts.map((part, index) => [
    `q${index}`,
    { type: 'string', title: part.question, enum: part.options },
  ]);
  const requestedSchema = { type: 'object', properties: Object.fromEntries(fields) };
  return JSON.stringify(await ask('elicitation/create', { mode: 'form', message: parts[0].question, requestedSchema }));
}

async function use({ name, arguments: text }, signal) {
  const rawInput = JSON.parse(text);
  if (name === 'ask_user') return question(rawInput.ask);
  if (name === 'todo') return update('plan', rawInput) && 'Noted.';
  const path = rawInput.path && resolve(rawInput.path);
  const content = path ? [{ type: 'diff', path, newText: rawInput.content }] : [];
  // Some models give every call the same id.
  const toolCall = { toolCallId: 'call', title: name, kind: path ? 'edit' : 'execute', rawInput, content };
  update('tool_call', { ...toolCall, status: 'pending' });
  const options = ['reject_once', 'allow_always', 'allow_once'].map((kind) => ({
    kind,
    name: kind,
    optionId: `#${kind}`,
  }));
  const { outcome } = mode === 'careful' ? await ask('session/request_permission', { toolCall, options }) : {};
  if (outcome && outcome.optionId !== '#allow_once') return 'Refused.';
  update('tool_call_update', { toolCallId: 'call', status: 'in_progress' });
  const output = path
    ? (writeFileSync(path, rawInput.content) ?? 'Written.')
    : await new Promise((done) => exec(rawInput.command, { signal }, (_, stdout, stderr) => done(stdout + stderr)));
  update('tool_call_update', { toolCallId: 'call', status: 'completed', rawOutput: output });
  return output;
}

async function passOn(text, signal) {
  if (refused === 'error') throw fault(-32603, text);
  if (refused === 'text') say(`Error: ${text}`);
  if (refused === 'silence') await new Promise((done) => signal.addEventListener('abort', done));
  return { stopReason: 'end_turn' };
}

async function work(signal) {
  const usage = { inputTokens: 0, outputTokens: 0 };
  for (;;) {
    const request = { method: 'POST', body: JSON.stringify({ model: 'small', messages, tools }), signal };
    const response = await fetch(`${process.env.SMALL_AGENT_MODEL}/chat/completions`, request);
    const body = await response.json();
    if (body.error) return passOn(`${response.status} ${body.error.message}`, signal);
    const [{ message }] = body.choices;
    usage.inputTokens += body.usage.prompt_tokens;
    usage.outputTokens += body.usage.completion_tokens;
    for (const piece of message.content?.match(/[^]{1,7}/g) ?? []) say(piece);
    const [call] = message.tool_calls ?? [];
    remember(message, ...(call ? [{ role: 'tool', content: await use(call.function, signal) }] : []));
    update('usage_update', {
      used: 100 * messages.length,
      size: 10_000,
      cost: { amount: replies().length, currency: 'USD' },
    });
    if (!call) return { stopReason: 'end_turn', usage };
  }
}

const modes = { currentModeId: mode, availableModes: ['careless', 'careful'].map((id) => ({ id, name: id })) };
const methods = {
  initialize: () => ({ protocolVersion: start === 'version' ? 2 : 1, agentCapabilities: { loadSession: true } }),
  'session/new'() {
    if (start === 'login' && !existsSync(join(process.env.HOME, 'logged-in'))) {
      console.error('Run small-agent login first.');
      throw fault(-32000, 'Authentication required');
    }
    [sessionId, messages] = [randomUUID(), []];
    return { sessionId, modes };
  },
  'session/load'(params) {
    ({ sessionId } = params);
    messages = JSON.parse(readFileSync(join(folder, sessionId), 'utf8'));
    for (const { content } of replies()) if (content) say(content);
    return { modes };
  },
  'session/set_mode': ({ modeId }) => (mode = modeId) && {},
  'session/prompt'({ prompt }) {
    remember({ role: 'user', content: prompt[0].text });
    const { signal } = (turn = new AbortController());
    return work(signal).catch((error) => (signal.aborted ? { stopReason: 'cancelled' } : Promise.reject(error)));
  },
  'session/cancel': () => turn?.abort(),
};

if (start === 'crash') throw new Error('Its settings are damaged.');
if (start === 'banner') console.log('Welcome to the small agent!');
if (start === 'rubbish') setInterval(() => console.log('\x1b[1mLoading the interface…\x1b[0m'), 1);
else
  createInterface({ input: process.stdin }).on('line', async (line) => {
    const { id, method, params, result } = JSON.parse(line);
    if (!method) return answers.get(id)?.(result);
    try {
      const given = await methods[method](params);
      if (id !== undefined) send({ id, result: given });
    } catch ({ code, message }) {
      send({ id, error: { code: Number.isInteger(code) ? code : -32603, message } });
    }
  });
