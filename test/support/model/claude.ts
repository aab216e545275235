import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { TRIAL_PROMPT } from '../../../src/agents/one-shot';
import { writeFiles } from '../scratch';
import type { ModelReply } from './script';
import type { HttpReply, PinnedCli } from './wire';

const KEY = 'made-up-key-00000000000000000000';
/** A plan takes two calls, of which a script sees one. This marks the first. */
const PLAN_FILE_CALL = 'toolu_planfile';

const blocksOf = ({ content }) => (typeof content === 'string' ? [{ type: 'text', text: content }] : (content ?? []));
const textOf = (block) => block.text ?? (block.input ? JSON.stringify(block.input) : allText([block]));
const allText = (messages) => messages.flatMap(blocksOf).map(textOf).join('\n');
const isPrompt = ({ type, text }) =>
  type === 'text' && !/^\s*(<(system-reminder|local-command-|command-)|\[Request interrupted)/.test(text);
const isCompaction = (prompt: string) => /summary of (the|this) conversation/i.test(prompt);
const offers = (body, tool: string) => (body.tools ?? []).some(({ name }) => name === tool);

function toolCall(reply: ModelReply, body) {
  const { write, shell, background, ask, plan, json, tool } = reply;
  if (write) return { name: 'Write', input: { file_path: write.path, content: write.content } };
  if (shell) return { name: 'Bash', input: { command: shell } };
  if (background) return { name: 'Bash', input: { command: background, run_in_background: true } };
  if (json !== undefined) return { name: 'StructuredOutput', input: json };
  if (plan) {
    const file = allText(body.messages)
      .match(/\/\S+\/plans\/[\w-]+\.md/g)
      ?.at(-1);
    return { id: `${PLAN_FILE_CALL}${randomUUID()}`, name: 'Write', input: { file_path: file, content: plan } };
  }
  if (!ask) return tool;
  const questions = ask.map(({ question, options, multiple = false }, index) => ({
    question,
    header: `Part ${index + 1}`,
    multiSelect: multiple,
    options: options.map((label) => ({ label, description: `Go with ${label}` })),
  }));
  return { name: 'AskUserQuestion', input: { questions } };
}

function message(reply: ModelReply, body): HttpReply {
  const call = toolCall(reply, body);
  const { input, output } = reply.usage ?? { input: 0, output: 0 };
  const content = [];
  if (reply.text) content.push({ type: 'text', text: reply.text });
  if (call) content.push({ type: 'tool_use', id: `toolu_${randomUUID()}`, ...call });
  const stop_reason = call ? 'tool_use' : 'end_turn';
  const usage = { input_tokens: input, output_tokens: output };
  const head = { id: `msg_${randomUUID()}`, type: 'message', role: 'assistant', model: body.model, usage };
  if (!body.stream) return { json: { ...head, content, stop_reason } };
  const blocks = content.flatMap((block, index) => [
    { type: 'content_block_start', index, content_block: { ...block, ...(block.text ? { text: '' } : { input: {} }) } },
    {
      type: 'content_block_delta',
      index,
      delta: block.text
        ? { type: 'text_delta', text: block.text }
        : { type: 'input_json_delta', partial_json: JSON.stringify(block.input) },
    },
    { type: 'content_block_stop', index },
  ]);
  const events = [
    { type: 'message_start', message: { ...head, content: [] } },
    ...blocks,
    { type: 'message_delta', delta: { stop_reason }, usage },
    { type: 'message_stop' },
  ];
  return { events };
}

function refusal({ error, limit }: ModelReply): HttpReply {
  const json = (type, message) => ({ type: 'error', error: { type, message } });
  if (error) {
    const headers = { 'x-should-retry': String(error.retry ?? false) };
    return { status: error.status, headers, json: json('api_error', error.message) };
  }
  const headers = {
    'retry-after': '3600',
    'x-should-retry': 'false',
    'anthropic-ratelimit-unified-status': 'rejected',
    'anthropic-ratelimit-unified-reset': String(Math.ceil(limit.resetsAtMs / 1000)),
    'anthropic-ratelimit-unified-representative-claim': 'five_hour',
    ...(limit.extraUsageOff && {
      'anthropic-ratelimit-unified-overage-status': 'rejected',
      'anthropic-ratelimit-unified-overage-disabled-reason': 'org_level_disabled_until',
    }),
  };
  return { status: 429, headers, json: json('rate_limit_error', 'The rate limit of this account is used up.') };
}

export const claude: PinnedCli = {
  wire: {
    serves: (path) => /^\/v1\/messages(\?|$)/.test(path),
    aside(body) {
      const last = body.messages.findLast(({ role }) => role === 'user');
      const blocks = blocksOf(last);
      if (blocks.some(({ tool_use_id }) => tool_use_id?.startsWith(PLAN_FILE_CALL)))
        return message({ tool: { name: 'ExitPlanMode', input: {} } }, body);
      if (allText([last]).includes(TRIAL_PROMPT)) return undefined;
      if (!body.tools?.length && !isCompaction(allText([last]))) return message({ text: '{"title":"Task"}' }, body);
      if (/^\[SUGGESTION MODE/m.test(allText([last]))) return message({ text: ' ' }, body);
      return undefined;
    },
    read(body) {
      const blocks = body.messages.filter(({ role }) => role === 'user').flatMap(blocksOf);
      const prompts = blocks.filter(isPrompt).map(({ text }) => text.trim());
      const prompt = prompts.at(-1) ?? '';
      const results = blocks
        .slice(blocks.findLastIndex(isPrompt) + 1)
        .filter(({ type, tool_use_id }) => type === 'tool_result' && !tool_use_id.startsWith(PLAN_FILE_CALL))
        .map(textOf);
      const once = offers(body, 'StructuredOutput') || prompt === TRIAL_PROMPT;
      const kind = once ? 'once' : isCompaction(prompt) ? 'compact' : 'turn';
      const system = allText([{ content: body.system }]);
      return { model: body.model, prompt, prompts, results, history: allText(body.messages), system, kind };
    },
    write: (reply, { body }) => (reply.error || reply.limit ? refusal(reply) : message(reply, body)),
  },

  prepare({ home, url, trust, hooks, subscription }) {
    writeFiles(home, {
      '.claude/.claude.json': JSON.stringify({
        hasCompletedOnboarding: true,
        customApiKeyResponses: { approved: [KEY.slice(-20)], rejected: [] },
        projects: Object.fromEntries(trust.map((folder) => [folder, { hasTrustDialogAccepted: true }])),
      }),
      '.claude/settings.json': JSON.stringify({ disableAllHooks: !hooks }),
    });
    return {
      [subscription ? 'CLAUDE_CODE_OAUTH_TOKEN' : 'ANTHROPIC_API_KEY']: KEY,
      ANTHROPIC_BASE_URL: url,
      CLAUDE_CONFIG_DIR: join(home, '.claude'),
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
      DISABLE_TELEMETRY: '1',
      DISABLE_ERROR_REPORTING: '1',
    };
  },
};
