import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import * as z from 'zod';
import { DroverError, messageOf } from '../../base/errors';
import { Scope, unlessAborted } from '../../base/scope';
import { formatDuration, oneLine, paragraphs, parseJson, plainText } from '../../base/text';
import { MINUTE_MS } from '../../base/time';
import type { AcpSetup } from '../../core/session/acp';
import type { Reading, Trouble } from '../../core/session/reading';
import type { Profile } from '../../core/settings';
import { faultIn } from '../../core/stored';
import type { Agent, AgentOptions, Launch, LaunchRequest, Trial } from '../../engine/ports/agents';
import type { AgentServices, Definition } from '../cli';
import { askForJson, jsonIn, TRIAL_PROMPT } from '../one-shot';
import { amended, installation, textIn, unshimmed } from '../program';
import { settleIn, withVariables } from '../sandbox';
import { memorySchema, originSchema, Reader, type Memory } from './reader';
import type { AcpRules } from './rules';
import { AcpSession } from './session';

const ORIGIN_FILE = 'origin.json';
/** Longer than a model thinks without a word, and than the retries of any agent that ends them by itself. */
const SILENCE_MINUTES = 10;

export type AcpDefinition = Definition<AcpRules> & Pick<Profile, 'mode' | 'silenceMinutes' | 'commandInTitle'>;

type Start = Omit<LaunchRequest, 'options'> & {
  readonly options: Omit<AgentOptions, 'permissions'> & Pick<AcpSetup, 'permissions'>;
};

/** Joins one agent's own rules to the client that all ACP agents share. */
export function createAcpAgent(definition: AcpDefinition, { place, logger }: AgentServices): Agent {
  const { cli: rules } = definition;
  const { sessions, sandbox } = place;
  const { files } = sandbox?.outside ?? place;
  const { find, facts } = installation(definition, place);

  async function launch(request: Start): Promise<Launch> {
    const { cwd, resume, prompt, allowCommands, conversationUsd } = request;
    const { path, env: found } = await find(request.env);
    const start = await unshimmed(files, path);
    const folders = [cwd, ...request.folders];
    const settled =
      sandbox && (await settleIn({ sandbox, files: place.files }, rules, { program: path, env: found, folders }));
    const env = { ...found, ...settled?.env };
    const options = { ...request.options, model: request.options.model ?? definition.model };
    const { args, env: added, ...own } = await rules.launch({ ...request, env, options, args: definition.args }, place);
    const acp: AcpSetup = {
      ...{ ...own, title: rules.title, folders, permissions: options.permissions, allowCommands, resume },
      mode: definition.mode ?? own.mode,
      preface: paragraphs(request.guidance, options.instructions),
      prompt: prompt === undefined ? undefined : plainText(prompt),
      silenceMs: (definition.silenceMinutes ?? SILENCE_MINUTES) * MINUTE_MS,
      commandInTitle: definition.commandInTitle,
    };
    return {
      command: start.command,
      args: [...start.args, ...args, ...options.args],
      env: amended(env, added),
      files: { [ORIGIN_FILE]: JSON.stringify({ cwd, zone: env.TZ, conversationUsd }) },
      acp,
      tookPrompt: prompt !== undefined,
      ...(settled && { access: withVariables(settled.access, { ...definition.env, ...added }) }),
    };
  }

  const follow: Agent['follow'] = async (request) => {
    const { session, launchedWith } = request;
    const origin = originSchema.safeParse(parseJson(await textIn(files, join(sessions.folder(session), ORIGIN_FILE))));
    // Without its memory, it starts afresh from as much of the journal as the keeper still has.
    const fault = request.bookmark && faultIn(memorySchema, request.bookmark.memory);
    if (fault) logger.warn(`Could not use the bookmark of session ${session}: ${fault}`);
    const bookmark = fault ? undefined : request.bookmark;
    const reader = new Reader(rules, origin.data ?? { cwd: '' }, launchedWith, bookmark?.memory as Memory | undefined);
    return AcpSession.follow(sessions, rules, reader, { ...request, bookmark });
  };

  /** One turn in a session of its own, in an empty folder, with every request refused. */
  async function oneTurn(
    prompt: string,
    { env, model, timeoutMs }: Trial,
    signal: AbortSignal,
  ): Promise<string | Trouble> {
    const id = `once-${randomUUID()}`;
    const cwd = sandbox
      ? join(await sandbox.agentFolder(rules.program), 'one-shot')
      : await place.files.makeTemporaryFolder('drover-ask-');
    const scope = new Scope(signal);
    try {
      await place.files.makeFolder(cwd);
      const options = { model, permissions: 'none', allowTools: [], denyTools: [], args: [] } as const;
      const program = await launch({ session: id, cwd, env, options, folders: [], allowCommands: [], prompt });
      const access = sandbox && { folder: await sandbox.agentFolder(rules.program), read: [], ...program.access };
      // The keeper keeps the time, so that the agent ends even if this engine does.
      await sessions.start({ ...program, id, cwd, access, limits: { deadlineAtMs: Date.now() + timeoutMs } });
      const ended = new Promise<Reading>((resolve, reject) => {
        const onUpdate = ({ reading }: { reading: Reading }) => {
          if (reading.exit ?? ['idle', 'limit', 'error'].includes(reading.activity)) resolve(reading);
        };
        follow({ session: id, launchedWith: id, onUpdate, signal: scope.signal }).catch(reject);
      });
      const { trouble, message, exit, evidence } = await unlessAborted(ended, signal);
      const text = exit?.cause === 'deadline' ? `it gave no answer in ${formatDuration(timeoutMs)}` : evidence;
      return trouble ?? message ?? { kind: 'api', text };
    } finally {
      scope.end();
      await sessions.end(id);
      await sessions.forget(id);
      // A sandbox's folders go with its task.
      if (!sandbox) await place.files.remove(cwd);
    }
  }

  return {
    ...facts,
    screenless: true,
    can: {
      ...{ ...rules.can, resume: true, clear: true, askOnce: true },
      init: rules.commands.init !== undefined,
      compact: rules.commands.compact !== undefined,
    },
    refusals: (options) => [
      ...rules.refusals(options),
      ...(options.delegate
        ? [
            `${rules.title} is driven through ACP, where it cannot have the tool that "delegate" needs. Name claude, codex or gemini.`,
          ]
        : []),
    ],
    hindrances: () => Promise.resolve([]),
    launch({ options, ...request }) {
      const { permissions } = options;
      return launch({ ...request, options: { ...options, permissions: permissions === 'auto' ? 'ask' : permissions } });
    },
    follow,

    async askOnce(request, signal) {
      await find(request.env);
      let reply: string | Trouble = '';
      try {
        const { $schema, ...schema } = z.toJSONSchema(request.schema);
        reply = await oneTurn(askForJson(request.prompt, schema), request, signal);
        if (typeof reply !== 'string') throw new Error(reply.text);
        const parsed = request.schema.safeParse(jsonIn(reply));
        if (parsed.success) return parsed.data;
        throw new Error(`its answer was not in the form asked for (${z.prettifyError(parsed.error)})`);
      } catch (error) {
        signal.throwIfAborted();
        const said = typeof reply === 'string' ? reply : '';
        logger.warn(paragraphs(`A one-shot call to ${rules.title} failed: ${messageOf(error)}`, said));
        const message = `${rules.title} gave no usable answer: ${oneLine(messageOf(error), 300)}`;
        throw new DroverError('one_shot_failed', message);
      }
    },

    async tryAccount(request, signal) {
      const reply = await oneTurn(TRIAL_PROMPT, request, signal);
      return typeof reply === 'string' ? 'works' : reply;
    },
  };
}
