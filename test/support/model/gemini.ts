import { DENIAL_OPENING } from '../../../src/agents/asks';
import { writeFiles } from '../scratch';
import type { ModelReply } from './script';
import type { HttpReply, PinnedCli } from './wire';

/** A plan takes two calls, of which a script sees one. The first writes this file. */
const PLAN_FILE = 'scripted-plan.md';

const partsOf = (body, role?: string) =>
  body.contents.filter((content) => !role || content.role === role).flatMap(({ parts }) => parts);
const textOf = ({ text, functionCall, functionResponse }) =>
  text ??
  (functionCall ? JSON.stringify(functionCall.args) : Object.values(functionResponse?.response ?? {}).join('\n'));
const systemOf = (body) => (body.systemInstruction?.parts ?? []).map(textOf).join('\n');
const isDenial = ({ text }) => text?.startsWith(DENIAL_OPENING);
const isPrompt = (part) =>
  part.text !== undefined && !/^(<session_context>|System: )/.test(part.text) && !isDenial(part);
const wrotePlan = (part) => part.functionResponse?.name === 'write_file' && textOf(part).includes(PLAN_FILE);
const isCompaction = (body) => systemOf(body).includes('<state_snapshot>');

function toolCall({ write, shell, background, ask, plan, tool }: ModelReply, body) {
  if (write) return { name: 'write_file', args: { file_path: write.path, content: write.content } };
  if (shell) return { name: 'run_shell_command', args: { command: shell } };
  if (background) return { name: 'run_shell_command', args: { command: background, is_background: true } };
  if (plan) {
    const folder = /`([^\s`]+\/plans)\/`/.exec(systemOf(body))?.[1];
    return { name: 'write_file', args: { file_path: `${folder}/${PLAN_FILE}`, content: plan } };
  }
  if (!ask) return tool && { name: tool.name, args: tool.input };
  const questions = ask.map(({ question, options, multiple = false }, index) => ({
    question,
    header: `Part ${index + 1}`,
    type: options.length > 0 ? 'choice' : 'text',
    multiSelect: multiple,
    options: options.map((label) => ({ label, description: `Go with ${label}` })),
  }));
  return { name: 'ask_user', args: { questions } };
}

function content(reply: ModelReply, body, path: string): HttpReply {
  const { input, output } = reply.usage ?? { input: 0, output: 0 };
  const text = reply.text ?? JSON.stringify(reply.json);
  const functionCall = toolCall(reply, body);
  const parts = [text && { text }, functionCall && { functionCall }].filter(Boolean);
  const json = {
    candidates: [{ content: { role: 'model', parts }, finishReason: 'STOP' }],
    usageMetadata: { promptTokenCount: input, candidatesTokenCount: output, totalTokenCount: input + output },
  };
  return path.includes(':stream') ? { events: [json] } : { json };
}

function refusal({ error, limit }: ModelReply): HttpReply {
  // A delay of more than a few minutes is a usage limit. A shorter one is waited out.
  const exhausted = (message, seconds) => {
    const details = [{ '@type': 'type.googleapis.com/google.rpc.RetryInfo', retryDelay: `${Math.ceil(seconds)}s` }];
    return { status: 429, json: { error: { code: 429, status: 'RESOURCE_EXHAUSTED', message, details } } };
  };
  if (limit) return exhausted('Quota exceeded.', (limit.resetsAtMs - Date.now()) / 1000);
  if (error.retry) return exhausted(error.message, 3);
  // Gemini CLI retries every 5xx for minutes, and cannot be told not to.
  const status = error.status >= 500 ? 400 : error.status;
  return { status, json: { error: { code: status, message: error.message } } };
}

export const gemini: PinnedCli = {
  wire: {
    serves: (path) => path.startsWith('/v1beta/models/'),
    aside(body, path) {
      if (path.includes(':countTokens')) return { json: { totalTokens: 100 } };
      if (isCompaction(body)) return undefined;
      if (!path.includes(':stream'))
        return content({ json: { complexity_score: 1, complexity_reasoning: 'It is scripted.' } }, body, path);
      const exit = { tool: { name: 'exit_plan_mode', input: { plan_filename: PLAN_FILE } } };
      return wrotePlan(partsOf(body).at(-1)) ? content(exit, body, path) : undefined;
    },
    read(body, path) {
      const parts = partsOf(body, 'user');
      const prompts = parts.filter(isPrompt).map(({ text }) => text.trim());
      const results = parts
        .slice(parts.findLastIndex(isPrompt) + 1)
        .filter((part) => isDenial(part) || (part.functionResponse && !wrotePlan(part)))
        .map(textOf);
      const hasTools = body.tools?.some(({ functionDeclarations }) => functionDeclarations?.length);
      return {
        model: /models\/([^:]+)/.exec(path)[1],
        prompt: prompts.at(-1) ?? '',
        prompts,
        results,
        history: partsOf(body).map(textOf).join('\n'),
        system: systemOf(body),
        kind: isCompaction(body) ? 'compact' : hasTools ? 'turn' : 'once',
      };
    },
    write: (reply, { body }, path) => (reply.error || reply.limit ? refusal(reply) : content(reply, body, path)),
  },

  prepare({ home, url, trust }) {
    writeFiles(home, {
      '.gemini/trustedFolders.json': JSON.stringify(Object.fromEntries(trust.map((path) => [path, 'TRUST_FOLDER']))),
      '.gemini/settings.json': JSON.stringify({
        security: { auth: { selectedType: 'gemini-api-key' } },
        privacy: { usageStatisticsEnabled: false },
        telemetry: { enabled: false },
      }),
      // Where it would look for a newer version of itself. npm does not read this file.
      '.config/npm/config': `@google:registry=${url}/registry/\n`,
    });
    return { GEMINI_API_KEY: 'made-up-key', GOOGLE_GEMINI_BASE_URL: url };
  },
};
