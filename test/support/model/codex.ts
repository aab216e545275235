import { createHash, randomUUID } from 'node:crypto';
import { stringify } from 'smol-toml';
import { DENIAL_OPENING } from '../../../src/agents/asks';
import { hookHandlers } from '../../../src/agents/codex/hooks';
import { writeFiles } from '../scratch';
import type { ModelReply } from './script';
import type { HttpReply, PinnedCli } from './wire';

/** Codex's usual question does not block, so the model has to end its turn and wait. Scripts see one call. */
const ASYNC_QUESTION = 'call_async';
const AWAITING = 'I will go on once I have your answer.';

const textOf = (item) =>
  [item.content ?? item.output ?? item.input ?? item.arguments ?? []]
    .flat()
    .map((part) => part.text ?? part)
    .join('\n');
const metadata = (body) => JSON.parse(body.client_metadata?.['x-codex-turn-metadata'] ?? '{}');
const isPrompt = (item) => item.role === 'user' && !/^(<[a-z_]+>|# AGENTS\.md instructions)/.test(textOf(item));
const isOutput = ({ type }) => type.endsWith('_call_output');
const isAsyncOutput = (item) => isOutput(item) && item.call_id.startsWith(ASYNC_QUESTION);
const awaitsAnswer = (item) =>
  item.role === 'assistant' && (textOf(item) === AWAITING || /^<proposed_plan>/m.test(textOf(item)));

/** Code for the `exec` tool, through which the default model calls the others. */
function code({ write, shell, background, tool }: ModelReply, body) {
  if (tool?.name.startsWith('mcp__')) return `text(await tools.${tool.name}(${JSON.stringify(tool.input)}))`;
  if (write) {
    const lines = write.content.replace(/\n$/, '').split('\n');
    const patch = [
      '*** Begin Patch',
      `*** Add File: ${write.path}`,
      ...lines.map((line) => `+${line}`),
      '*** End Patch',
    ];
    return `text(await tools.apply_patch(${JSON.stringify(patch.join('\n'))}))`;
  }
  if (!shell && !background) return undefined;
  const escalation = { sandbox_permissions: 'require_escalated', justification: 'It may write files.' };
  const call = { cmd: shell ?? background, ...(metadata(body).sandbox_mode === 'read-only' && escalation) };
  if (background) return `text(await tools.exec_command(${JSON.stringify({ ...call, yield_time_ms: 250 })}))`;
  return `let run = await tools.exec_command(${JSON.stringify(call)}); text(run.output);
    while (run.session_id) { run = await tools.write_stdin({ session_id: run.session_id }); text(run.output); }`;
}

function toolCall(reply: ModelReply, body) {
  const call = (name, input, prefix = 'call') => ({
    type: 'function_call',
    name,
    call_id: `${prefix}_${randomUUID()}`,
    arguments: JSON.stringify(input),
  });
  const source = code(reply, body);
  if (source) {
    const input = `// @exec: {"yield_time_ms": 600000}\n${source}`;
    return { type: 'custom_tool_call', name: 'exec', call_id: `call_${randomUUID()}`, input };
  }
  if (!reply.ask) return reply.tool && call(reply.tool.name, reply.tool.input);
  const mode = body.input.map(textOf).findLast((text) => text.includes('<collaboration_mode>'));
  if (!/<collaboration_mode>\s*# Plan Mode/.test(mode ?? '')) {
    const questions = reply.ask.map(({ question, options }) => ({
      title: question,
      ...(options.length && { options }),
    }));
    return call('request_user_input_async', { questions }, ASYNC_QUESTION);
  }
  const questions = reply.ask.map(({ question, options }, index) => ({
    id: `part_${index + 1}`,
    header: `Part ${index + 1}`,
    question,
    options: options.map((label) => ({ label, description: `Go with ${label}` })),
  }));
  return call('request_user_input', { questions });
}

function response(reply: ModelReply, body): HttpReply {
  const { input, output } = reply.usage ?? { input: 0, output: 0 };
  const plan = reply.plan && `<proposed_plan>\n${reply.plan}\n</proposed_plan>`;
  const text = [reply.text, plan, JSON.stringify(reply.json)].filter(Boolean).join('\n');
  const message = { type: 'message', role: 'assistant', id: `msg_${randomUUID()}` };
  const items = [text && { ...message, content: [{ type: 'output_text', text }] }, toolCall(reply, body)];
  const id = `resp_${randomUUID()}`;
  const usage = { input_tokens: input, output_tokens: output, total_tokens: input + output };
  const events = [
    { type: 'response.created', response: { id } },
    ...items.filter(Boolean).map((item) => ({ type: 'response.output_item.done', item })),
    { type: 'response.completed', response: { id, usage } },
  ];
  return { events };
}

function refusal({ error, limit }: ModelReply): HttpReply {
  if (limit) {
    const resets_at = Math.ceil(limit.resetsAtMs / 1000);
    return { status: 429, json: { error: { type: 'usage_limit_reached', plan_type: 'plus', resets_at } } };
  }
  // Codex picks what to retry by the status alone, and a stream that fails is the one case in which it can be told.
  if (!error.retry && error.status < 500) return { status: error.status, json: { error: { message: error.message } } };
  const failure = error.retry
    ? { code: 'rate_limit_exceeded', message: `${error.message} Please try again in 3s.` }
    : { code: 'invalid_prompt', message: error.message };
  return { events: [{ type: 'response.failed', response: { id: `resp_${randomUUID()}`, error: failure } }] };
}

/** What Codex writes to its settings when the user trusts Drover's hooks: a hash of each, with its keys in order. */
const trustedHooks = (hookCommand: string) =>
  Object.fromEntries(
    hookHandlers(hookCommand).map(({ event, handler }) => {
      const name = event.replace(/\B[A-Z]/g, '_$&').toLowerCase();
      const fields = Object.entries({ async: false, timeout: 600, ...handler }).sort();
      const identity = JSON.stringify({ event_name: name, hooks: [Object.fromEntries(fields)] });
      const trusted_hash = `sha256:${createHash('sha256').update(identity).digest('hex')}`;
      return [`/<session-flags>/config.toml:${name}:0:0`, { trusted_hash }];
    }),
  );

export const codex: PinnedCli = {
  wire: {
    serves: (path) => path === '/v1/responses',
    aside(body) {
      if (metadata(body).thread_source === 'thread_title') return response({ json: { title: 'Task' } }, body);
      const last = body.input.findLast(({ role }) => role !== 'developer');
      return isAsyncOutput(last) ? response({ text: AWAITING }, body) : undefined;
    },
    read(body) {
      const prompts = [];
      let results = [];
      let awaited = false;
      for (const item of body.input) {
        const text = textOf(item);
        if (isOutput(item) && !isAsyncOutput(item) && !text.startsWith('aborted by user')) results.push(text);
        awaited ||= awaitsAnswer(item);
        if (!isPrompt(item)) continue;
        // Answers, verdicts on plans and refusals reach Codex as prompts. To a script they are results.
        const answers = awaited || text.startsWith(DENIAL_OPENING);
        if (!answers) prompts.push(text.trim());
        results = answers ? [...results, text] : [];
        awaited = false;
      }
      const { request_kind, turn_trigger } = metadata(body);
      const kind = turn_trigger === 'exec' ? 'once' : request_kind === 'compaction' ? 'compact' : 'turn';
      const said = (items) => items.map(textOf).join('\n');
      const system = [body.instructions ?? '', said(body.input.filter(({ role }) => role === 'developer'))].join('\n');
      const history = said(body.input.filter(({ role }) => role !== 'developer'));
      return { model: body.model, prompt: prompts.at(-1) ?? '', prompts, results, history, system, kind };
    },
    write: (reply, { body }) => (reply.error || reply.limit ? refusal(reply) : response(reply, body)),
  },

  prepare({ home, url, trust, hooks, hookCommand }) {
    const online = ['apps', 'plugins', 'remote_plugin', 'api_key_model_discovery'];
    const provider = { name: 'Scripted', base_url: `${url}/v1`, env_key: 'SCRIPTED_MODEL_KEY', wire_api: 'responses' };
    const config = {
      model_provider: 'scripted',
      model_providers: { scripted: { ...provider, request_max_retries: 0, stream_max_retries: 2 } },
      analytics: { enabled: false },
      feedback: { enabled: false },
      otel: { metrics_exporter: 'none' },
      features: { ...Object.fromEntries(online.map((name) => [name, false])), hooks: hooks && Boolean(hookCommand) },
      hooks: { state: hookCommand ? trustedHooks(hookCommand) : {} },
      projects: Object.fromEntries(trust.map((folder) => [folder, { trust_level: 'trusted' }])),
    };
    writeFiles(home, { '.codex/config.toml': stringify(config) });
    return { SCRIPTED_MODEL_KEY: 'made-up-key' };
  },
};
