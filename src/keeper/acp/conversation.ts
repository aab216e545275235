// Opens a conversation with an agent, and sets its mode and its model.
import { setImmediate } from 'node:timers/promises';
import {
  PROTOCOL_VERSION,
  RequestError,
  type AgentCapabilities,
  type ClientConnection,
  type NewSessionRequest,
} from '@agentclientprotocol/sdk';
import * as z from 'zod';
import { messageOf } from '../../base/errors';
import { head, nameFiles } from '../../base/text';
import type { AcpFault, AcpSetup } from '../../core/session/acp';

export type Agent = ClientConnection['agent'];

const AUTHENTICATION_REQUIRED = -32_000;
const METHOD_NOT_FOUND = -32_601;

/** The reason is in the message with some agents, and in the data with others. A positive code is an HTTP status. */
export function faultOf(error: unknown): AcpFault {
  if (!(error instanceof RequestError)) return { text: messageOf(error) };
  const { code, message, data } = error;
  const fields: unknown[] = typeof data === 'object' && data !== null ? Object.values(data) : [data];
  const details = fields.filter((each) => typeof each === 'string' && !message.includes(each));
  const extra = [...details, ...(code >= 400 && code < 600 ? [`status ${code}`] : [])].join('; ');
  const text = head(extra ? `${message} (${extra})` : message, 2000);
  // The same code is JSON-RPC's for any error of a server's.
  return { text, login: code === AUTHENTICATION_REQUIRED && /auth|log ?in|sign ?in|key|credential/i.test(text) };
}

const valueSchema = z.object({ value: z.string(), name: z.string().optional() });
const settingSchema = z.object({
  id: z.string(),
  category: z.string().nullish(),
  currentValue: z.unknown(),
  options: z.array(z.union([valueSchema, z.object({ options: z.array(valueSchema) })])).catch([]),
});
/** `models` left the protocol, and Gemini CLI still has it. */
const offerSchema = z.object({
  configOptions: z.array(settingSchema).catch([]),
  modes: z
    .object({ availableModes: z.array(z.object({ id: z.string() })) })
    .nullish()
    .catch(undefined),
  models: z.object({ currentModelId: z.string() }).nullish().catch(undefined),
});
type Offer = z.output<typeof offerSchema>;

/** Says which protocol Drover speaks, and gives what the agent can do. */
export async function greet(agent: Agent): Promise<AgentCapabilities> {
  const { protocolVersion, agentCapabilities } = await agent
    .request('initialize', {
      protocolVersion: PROTOCOL_VERSION,
      clientCapabilities: { elicitation: { form: {} } },
    })
    .catch((error: unknown) => {
      const isUnknown = error instanceof RequestError && error.code === METHOD_NOT_FOUND;
      throw isUnknown ? new Error('it does not speak ACP. Check the command and the args of its profile') : error;
    });
  if (protocolVersion === PROTOCOL_VERSION) return agentCapabilities ?? {};
  throw new Error(`it speaks version ${protocolVersion} of ACP, and Drover speaks version ${PROTOCOL_VERSION}`);
}

export class Conversation {
  private constructor(
    private readonly agent: Agent,
    readonly id: string,
    private readonly offer: Offer,
  ) {}

  /** A new one, or the one to `resume`. */
  static async open(agent: Agent, can: AgentCapabilities, { folders }: AcpSetup, resume?: string) {
    const [cwd = '', ...others] = folders;
    const further = can.sessionCapabilities?.additionalDirectories && others.length > 0;
    const where: NewSessionRequest = { cwd, mcpServers: [], ...(further && { additionalDirectories: others }) };
    if (resume === undefined) {
      const made = await agent.request('session/new', where);
      return new Conversation(agent, z.string().parse(made.sessionId), offerSchema.parse(made));
    }
    const loaded = await agent.request('session/load', { ...where, sessionId: resume });
    await setImmediate();
    return new Conversation(agent, resume, offerSchema.parse({ ...loaded }));
  }

  get model(): string | undefined {
    const current = this.#setting('model')?.currentValue;
    return typeof current === 'string' ? current : this.offer.models?.currentModelId;
  }

  async setMode(name: string): Promise<void> {
    const modes = this.offer.modes?.availableModes.map(({ id }) => ({ value: id }));
    if (!modes) return this.#set('mode', name);
    await this.agent.request('session/set_mode', { sessionId: this.id, modeId: pick('mode', modes, name) });
  }

  async setModel(name: string): Promise<void> {
    if (this.#setting('model') || !this.offer.models) return this.#set('model', name);
    await this.agent.request('session/set_model', { sessionId: this.id, modelId: name });
  }

  /** Cline has two of the category `model`, of which the first is the provider. */
  #setting(what: string) {
    const { configOptions } = this.offer;
    return configOptions.find(({ id }) => id === what) ?? configOptions.find(({ category }) => category === what);
  }

  async #set(what: string, name: string): Promise<void> {
    const setting = this.#setting(what);
    if (!setting) throw new Error(`it offers no choice of ${what}, so it cannot be given "${name}"`);
    const values = setting.options.flatMap((each) => ('options' in each ? each.options : each));
    const value = pick(what, values, name);
    await this.agent.request('session/set_config_option', { sessionId: this.id, configId: setting.id, value });
  }
}

/** Copilot's modes are URLs that end in their names. */
function pick(what: string, offered: readonly z.output<typeof valueSchema>[], wanted: string): string {
  const found =
    offered.find(({ value }) => value === wanted) ??
    offered.find(({ value, name }) => name === wanted || value.endsWith(`#${wanted}`));
  if (found) return found.value;
  const values = offered.map(({ value }) => value);
  throw new Error(`it has no ${what} "${wanted}". It has ${nameFiles(values, 20) || 'none'}`);
}
