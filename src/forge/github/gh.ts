import * as z from 'zod';
import type { Environment } from '../../base/environment';
import { DroverError, messageOf } from '../../base/errors';
import { maskSecrets } from '../../base/secrets';
import { oneLine, parseJson, plainText, tail } from '../../base/text';
import { MINUTE_MS } from '../../base/time';
import type { ForgeTrouble } from '../../engine/ports/forge';
import { runProgram } from '../../processes/run-program';

/** GitHub itself gives up on a request after ten seconds, so past this the network is dead. */
const LIMIT_MS = 2 * MINUTE_MS;

export const TOKEN_VARIABLES = ['GH_TOKEN', 'GITHUB_TOKEN', 'GH_ENTERPRISE_TOKEN', 'GITHUB_ENTERPRISE_TOKEN'];

/** Whatever the user has set, gh is to ask nothing and print only its answer. */
const PLAIN = {
  GH_PROMPT_DISABLED: '1',
  GH_NO_UPDATE_NOTIFIER: '1',
  GH_FORCE_TTY: '',
  GH_DEBUG: '',
  DEBUG: '',
  CLICOLOR_FORCE: '0',
  NO_COLOR: '1',
};

/** gh's exit code when it has no login. */
const NO_LOGIN = 4;
const LIMITED = /rate limit|RATE_LIMIT|abuse detection|submitted too quickly|HTTP 429/i;
const EXPIRED = /HTTP 401|Bad credentials/i;
const LACKS_SCOPE = /INSUFFICIENT_SCOPES|required scopes?|SAML enforcement/i;
const OFFLINE =
  /error connecting|dial (tcp|unix)|no such host|timeout|timed out|connection (refused|reset)|\bEOF\b|gave no answer|HTTP 5\d\d/i;

const answerSchema = z.object({
  data: z.unknown().optional(),
  errors: z
    .array(z.object({ type: z.string().optional(), message: z.string(), path: z.array(z.unknown()).optional() }))
    .default([]),
});
type QueryError = z.output<typeof answerSchema>['errors'][number];

interface Call {
  /** What follows "gh could not". */
  readonly doing: string;
  readonly signal: AbortSignal;
  readonly host?: string;
  readonly stdin?: string;
}

interface Query<Data> extends Omit<Call, 'stdin'> {
  readonly query: string;
  readonly variables: Readonly<Record<string, unknown>>;
  readonly schema: z.ZodType<Data>;
  /** The types of error that only leave a field null. */
  readonly tolerated?: readonly string[];
}

/** Runs the user's own `gh`, with its login. Drover never asks it for the token. */
export class Gh {
  constructor(
    private readonly command: string,
    private readonly cwd: string,
    readonly environment: Environment,
    private readonly secrets: readonly string[],
  ) {}

  /** A gh that could not start, or never answered, has no `code`. */
  async attempt(args: readonly string[], { signal, host, stdin }: Call) {
    // Unlike --hostname, the variable takes a port.
    const env = { ...this.environment, ...PLAIN, ...(host !== undefined && { GH_HOST: host }) };
    const program = { command: this.command, args, cwd: this.cwd, env, stdin, timeoutMs: LIMIT_MS };
    return runProgram(program, signal).catch((error: unknown) => {
      signal.throwIfAborted();
      return { code: null, stdout: '', stderr: messageOf(error) };
    });
  }

  async json<Data>(args: readonly string[], schema: z.ZodType<Data>, call: Call): Promise<Data> {
    const { code, stdout, stderr } = await this.attempt(args, call);
    if (code !== 0) throw this.failure(call, stderr, { code });
    return this.#read(schema, parseJson(stdout), call);
  }

  async graphql<Data>(request: Query<Data>): Promise<{ data: Data; errors: readonly QueryError[] }> {
    const { query, variables, schema, tolerated = [] } = request;
    const stdin = JSON.stringify({ query, variables });
    const args = ['api', 'graphql', '--include', '--input', '-'];
    const { code, stdout, stderr } = await this.attempt(args, { ...request, stdin });
    const [, headers = '', body = ''] = /^(HTTP\/[^]*?)\r?\n\r?\n([^]*)$/.exec(stdout) ?? [];
    const { data, errors = [] } = answerSchema.safeParse(parseJson(body)).data ?? {};
    // GitHub answers 200 to a query that it refuses, even for a rate limit.
    const fatal = data ? errors.filter(({ type = '' }) => !tolerated.includes(type)) : errors;
    if (fatal.length > 0) {
      const types = fatal.map(({ type }) => type).join(' ');
      throw this.failure(request, [...new Set(fatal.map(({ message }) => message))].join(' '), { headers, types });
    }
    if (!data && code !== 0) throw this.failure(request, stderr, { code, headers });
    return { data: this.#read(schema, data, request), errors };
  }

  failure({ doing, host }: Call, said: string, signs: { code?: number | null; headers?: string; types?: string } = {}) {
    const { code, headers = '', types = '' } = signs;
    const tokens = TOKEN_VARIABLES.flatMap((name) => this.environment[name] ?? []);
    const words = tail(maskSecrets(plainText(said), [...this.secrets, ...tokens]).trim(), 2000) || 'it gave no reason.';
    const fail = (data: ForgeTrouble, advice = '') =>
      new DroverError(
        'gh_failed',
        `gh could not ${doing}: ${advice ? `${words.replace(/\.$/, '')}. ${advice}` : words}`,
        { ...data },
      );
    const header = (name: string) => new RegExp(`^${name}: *(\\d+)`, 'im').exec(headers)?.[1];
    const all = `${types} ${words} HTTP ${/^\S+ (\d+)/.exec(headers)?.[1] ?? ''}`;
    const there = host === undefined || host === 'github.com' ? '' : ` --hostname ${host}`;

    if (LIMITED.test(all)) {
      const [afterSeconds, reset] = [header('retry-after'), header('x-ratelimit-reset')];
      const resetMs = header('x-ratelimit-remaining') === '0' && reset ? Number(reset) * 1000 : undefined;
      return fail({ trouble: 'limit', untilMs: afterSeconds ? Date.now() + Number(afterSeconds) * 1000 : resetMs });
    }
    if (code === NO_LOGIN || EXPIRED.test(all))
      return fail({ trouble: 'login' }, words.includes('gh auth login') ? '' : `Run "gh auth login${there}".`);
    if (LACKS_SCOPE.test(all))
      return fail({ trouble: 'login' }, `Run "gh auth refresh${there} --scopes repo,read:org".`);
    return fail({ trouble: OFFLINE.test(all) ? 'offline' : 'refused' });
  }

  #read<Data>(schema: z.ZodType<Data>, value: unknown, call: Call): Data {
    const parsed = schema.safeParse(value);
    if (parsed.success) return parsed.data;
    const field = oneLine(parsed.error.issues[0]?.path.join('.') ?? '');
    throw this.failure(call, `its answer was not understood${field && `, at ${field}`}.`);
  }
}

/** A connection's nodes, of which GitHub leaves null those that it will not show. */
export const nodesOf = <Node>(node: z.ZodType<Node>) =>
  z
    .array(node.nullable())
    .nullable()
    .transform((nodes) => (nodes ?? []).filter((each) => each !== null));

export const pageOf = <Node>(node: z.ZodType<Node>) =>
  z.object({
    nodes: nodesOf(node),
    pageInfo: z.object({ hasNextPage: z.boolean(), endCursor: z.string().nullable() }),
  });

export const PAGE_INFO = 'pageInfo { hasNextPage endCursor }';

/** Thousands of comments. It bounds what one issue or pull request can cost of the rate limit. */
export const MAX_PAGES = 40;
