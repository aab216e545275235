// OpenAI's chat completions, which most agents that speak ACP can be pointed at.
import { DENIAL_OPENING } from '../../../src/agents/asks';
import type { ModelReply } from './script';
import type { HttpReply, Wire } from './wire';

const COMPACTION = /\b(summar(y|ize|ise)\b.{0,200}\b(conversation|context)|(conversation|context)\b.{0,200}\bsummar)/is;

const textsOf = ({ content }): string[] =>
  typeof content === 'string' ? [content] : (content ?? []).map(({ text }) => text ?? '');
const callsOf = ({ tool_calls: calls = [] }): string[] => calls.map((call) => call.function.arguments);
const withRole = (body, ...roles: string[]) => body.messages.filter(({ role }) => roles.includes(role));
const systemOf = (body) => withRole(body, 'system', 'developer').flatMap(textsOf).join('\n');
/** Agents put the date and reminders of their own around what the user wrote. */
const ownWords = (message) =>
  textsOf(message)
    .join('\n')
    .replace(/<(current_datetime|system[-_]reminder|reminder|system_notification|mode_changed_notice)>.*?<\/\1>/gs, '')
    .trim();
const isDenial = (message) => message.role === 'user' && ownWords(message).startsWith(DENIAL_OPENING);
const isPrompt = (message) => message.role === 'user' && ownWords(message) !== '' && !isDenial(message);

/** Each agent has its own names for the same tools and arguments, so the call is made to fit what it offers. */
function toolCall({ write, shell, ask, tool }: ModelReply, body) {
  if (ask) return { name: 'ask_user', arguments: JSON.stringify({ ask }) };
  if (!write && !shell) return tool && { name: tool.name, arguments: JSON.stringify(tool.input) };
  const wanted = write ? /^(write|write_file|create)$/i : /^(bash|run_shell_command)$/i;
  const { name, parameters } = body.tools.map((each) => each.function).find((each) => wanted.test(each.name));
  const folder = /(?:working directory|in the directory):? (\/\S+)/i.exec(
    JSON.stringify(body.messages).replaceAll('\\n', '\n'),
  );
  const path = write && (write.path.startsWith('/') || !folder ? write.path : `${folder[1]}/${write.path}`);
  const values = write
    ? { path, filePath: path, file_path: path, content: write.content, file_text: write.content }
    : { command: shell, description: 'Run it' };
  const given = Object.entries(values).filter(([key]) => key in parameters.properties);
  return { name, arguments: JSON.stringify(Object.fromEntries(given)) };
}

function refusal({ error, limit }: ModelReply): HttpReply {
  if (error) return { status: error.status, json: { error: { message: error.message, type: 'scripted_error' } } };
  const seconds = Math.ceil((limit.resetsAtMs - Date.now()) / 1000);
  const message = `Rate limit reached. Please try again in ${seconds}s.`;
  const json = { error: { message, type: 'rate_limit_error', code: 'rate_limit_exceeded' } };
  return { status: 429, headers: { 'retry-after': String(seconds) }, json };
}

let calls = 0;

function completion(reply: ModelReply, body): HttpReply {
  const { input = 0, output = 0 } = reply.usage ?? {};
  const usage = { prompt_tokens: input, completion_tokens: output, total_tokens: input + output };
  const call = toolCall(reply, body);
  const message = {
    role: 'assistant',
    content: reply.text ?? reply.plan ?? JSON.stringify(reply.json) ?? null,
    ...(call && { tool_calls: [{ index: 0, id: `call_${++calls}`, type: 'function', function: call }] }),
  };
  const finish = { index: 0, finish_reason: call ? 'tool_calls' : 'stop' };
  const head = { id: `chat-${++calls}`, created: 1, model: body.model };
  if (!body.stream) return { json: { ...head, object: 'chat.completion', choices: [{ ...finish, message }], usage } };
  const chunk = { ...head, object: 'chat.completion.chunk' };
  const events = [
    { ...chunk, choices: [{ index: 0, delta: message, finish_reason: null }] },
    { ...chunk, choices: [{ ...finish, delta: {} }], usage },
    '[DONE]',
  ];
  return { events };
}

export const chat: Wire = {
  serves: (path) => path.endsWith('/chat/completions'),
  aside: (body) =>
    !body.tools?.length && /\btitle\b/i.test(systemOf(body).slice(0, 500))
      ? completion({ text: 'A title' }, body)
      : undefined,
  read(body) {
    const prompts = body.messages.filter(isPrompt).map(ownWords);
    const prompt = prompts.at(-1) ?? '';
    const since = body.messages.slice(body.messages.findLastIndex(isPrompt) + 1);
    const said = withRole(body, 'user', 'assistant', 'tool');
    return {
      model: body.model,
      prompt,
      prompts,
      results: since.filter((each) => each.role === 'tool' || isDenial(each)).map((each) => textsOf(each).join('\n')),
      history: said.flatMap((each) => [...textsOf(each), ...callsOf(each)]).join('\n'),
      system: systemOf(body),
      kind: prompt.length < 20_000 && COMPACTION.test(prompt) ? 'compact' : body.tools?.length ? 'turn' : 'once',
    };
  },
  write: (reply, { body }) => (reply.error || reply.limit ? refusal(reply) : completion(reply, body)),
};
