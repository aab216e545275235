// Every fenced example and every link in the manual. The YAML examples are in documented-tasks.test.ts.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import MarkdownIt from 'markdown-it';
import ts from 'typescript';
import { parse as parseShell } from 'unbash';
import { parse as parseYaml } from 'yaml';
import { createProgram } from '../../src/cli/program';
import { inputRequest } from '../../src/core/question/need-input';
import { settingsSchema } from '../../src/core/settings';
import { executorSchema } from '../../src/core/task/placement';

const root = new URL('../../', import.meta.url);
const read = (path) => readFileSync(new URL(path, root), 'utf8');
const tokensOf = (path) => new MarkdownIt().parse(read(path), {});
const { scripts } = JSON.parse(read('package.json'));

const pages = ['README.md', ...readdirSync(new URL('docs', root)).map((name) => `docs/${name}`)]
  .filter((page) => page.endsWith('.md'))
  .map((page) => ({ page, tokens: tokensOf(page) }));

const examples = pages.flatMap(({ page, tokens }) =>
  tokens
    .filter(({ type }) => type === 'fence')
    .map(({ info, content, map }) => ({ name: `${page}:${map[0] + 1}`, kind: info.trim(), text: content })),
);

/** Gives the words to the real command definitions, with every action replaced. */
function checkDrover(args) {
  const program = createProgram();
  const disarm = (command) => {
    command.configureOutput({ writeOut() {}, writeErr() {} });
    // An action on a command with subcommands would take an unknown subcommand for an argument.
    if (command.commands.length === 0) command.action(() => {});
    command.commands.forEach(disarm);
  };
  disarm(program);
  try {
    program.parse(args, { from: 'user' });
  } catch (error) {
    // Commander also ends --help and --version by throwing.
    if (error.exitCode !== 0) assert.fail(`drover ${args.join(' ')}: ${error.message}`);
  }
  const [command, action, name, value] = args;
  if (command === 'config' && action === 'set') checkSettings({ [name]: jsonOrText(value) });
}

function jsonOrText(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

const checkSettings = (settings) =>
  settingsSchema.parse(
    Object.fromEntries(Object.entries(settings).map(([name, value]) => [name.replace(/^drover\./, ''), value])),
  );

/** The words of each simple command in a script, including those in pipes, lists and substitutions. */
function commandsIn(script) {
  const commands = [];
  // The parser builds its tree lazily, and serialising it is the way to visit every node.
  JSON.stringify(parseShell(script), (_, node) => {
    if (node?.type === 'Command' && node.name)
      commands.push(
        [node.name, ...node.suffix]
          .filter(({ type }) => type !== 'Redirection')
          .map(({ value, text }) => value ?? text),
      );
    return node;
  });
  return commands;
}

function checkShell(text) {
  execFileSync('bash', ['-n'], { input: text, stdio: 'pipe' });
  for (const [program, ...args] of commandsIn(text)) {
    if (program === 'drover') checkDrover(args);
    // As in `claude mcp add drover -- drover mcp`, where the last "drover" starts the server's command.
    else if (args[0] === 'mcp' && args[1] === 'add') checkDrover(args.slice(args.lastIndexOf('drover') + 1));
    else if (program === 'npm' && ['run', 'start', 'test'].includes(args[0])) {
      const script = args[0] === 'run' ? args[1] : args[0];
      assert.ok(Object.hasOwn(scripts, script), `package.json has no script "${script}"`);
    }
  }
}

function checkJson(text) {
  const value = JSON.parse(text);
  if (Object.keys(value).some((key) => key.startsWith('drover.'))) checkSettings(value);
  else if ('status' in value) {
    // The real reader forgives a muddled field, so each one has to be seen to arrive.
    const { options = [], ...request } = inputRequest(text) ?? {};
    const understood = { status: 'need_input', ...request, options: options.map(({ label }) => label) };
    for (const key of Object.keys(value)) assert.deepEqual(understood[key], value[key], key);
  } else if ('ssh' in value || 'kubernetes' in value) executorSchema.parse(value);
  else assert.fail('This JSON is not settings, an executor or a request for input. Add a check for it here.');
}

function checkSystemdUnit(text) {
  for (const line of text.split('\n')) assert.match(line, /^(|#.*|\[(Unit|Service|Install)\]|[A-Z]\w+=.+)$/);
  const [, args] = /^ExecStart=\S*drover (.*)/m.exec(text) ?? assert.fail('It does not start drover.');
  checkDrover(args.split(' '));
}

function checkLaunchdPlist(text) {
  const open = [];
  for (const [tag, closes, name] of text.matchAll(/<(\/?)(\w+)[^>]*(?<!\/)>/g))
    if (closes) assert.equal(open.pop(), name, `${tag} closes nothing`);
    else open.push(name);
  assert.deepEqual(open, []);
  const [list] = /(?<=ProgramArguments<\/key>)[^]*?<\/array>/.exec(text) ?? assert.fail('It starts no program.');
  const [program, ...args] = list.match(/(?<=<string>)[^<]*/g);
  assert.match(program, /\/drover$/);
  checkDrover(args);
}

const isCode = ({ kind }) => kind === 'ts' || kind === 'js';
const usesApi = (text) => text.includes("getExtension('drover.drover')");
const sourceName = (name) => fileURLToPath(new URL(`${name.replace(/\W/g, '-')}.ts`, root));

/** Compiles examples of the Api together, since loading the Api's types is most of the cost. */
function compile(snippets) {
  const sources = new Map(
    snippets.map(({ name, text }) => [
      sourceName(name),
      // VS Code types an extension's exports as `any` unless it is told, and `any` would let every mistake through.
      `import * as vscode from 'vscode';
       import type { Api } from './src/api/api';
       declare const folder: string;
       { ${text.replaceAll('getExtension(', 'getExtension<Api>(')} }`,
    ]),
  );
  const config = ts.convertCompilerOptionsFromJson(JSON.parse(read('tsconfig.json')).compilerOptions, '.').options;
  const options = { ...config, incremental: false, noUnusedLocals: false, noUncheckedIndexedAccess: false };
  const host = ts.createCompilerHost(options);
  host.jsDocParsingMode = ts.JSDocParsingMode.ParseNone;
  const { readFile } = host;
  host.readFile = (file) => sources.get(file) ?? readFile(file);
  host.getCurrentDirectory = () => fileURLToPath(root);
  return ts.createProgram([...sources.keys()], options, host);
}

/** The compiler's codes for "is possibly undefined". */
const POSSIBLY_UNDEFINED = [2532, 18048];
let compiled;

function checkCode(text, { name, kind }) {
  const messages = (found) => found.map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, '\n'));
  assert.deepEqual(messages(ts.transpileModule(text, { reportDiagnostics: true }).diagnostics), []);
  // The rest are examples of tests, whose helpers have no types to check them against.
  if (!usesApi(text)) return;
  compiled ??= compile(examples.filter((example) => isCode(example) && usesApi(example.text)));
  const found = compiled.getSemanticDiagnostics(compiled.getSourceFile(sourceName(name)));
  // JavaScript has no way to say that a value is there.
  assert.deepEqual(messages(found.filter(({ code }) => kind === 'ts' || !POSSIBLY_UNDEFINED.includes(code))), []);
}

/** A block with no language is output or a diagram. A command must not escape its check that way. */
function checkPlain(text) {
  assert.doesNotMatch(text, /^(\$ )?(drover [a-z]|npm )/, 'Mark a block of commands as `sh`.');
  if (/^# \S+\.ya?ml$/m.test(text)) parseYaml(text);
}

const checks = {
  sh: checkShell,
  bash: checkShell,
  json: checkJson,
  ts: checkCode,
  js: checkCode,
  ini: checkSystemdUnit,
  xml: checkLaunchdPlist,
  text: checkPlain,
  '': checkPlain,
};

function check(example) {
  assert.ok(Object.hasOwn(checks, example.kind), `Nothing validates a block of "${example.kind}". Add a check here.`);
  checks[example.kind](example.text, example);
}

/** The anchors that GitHub gives a page's headings. */
function anchorsOf(tokens) {
  const slugs = tokens
    .filter((_, index) => tokens[index - 1]?.type === 'heading_open')
    .map(({ children }) => children.map(({ content }) => content).join(''))
    .map((title) =>
      title
        .toLowerCase()
        .replace(/[^\p{L}\p{N} _-]/gu, '')
        .replaceAll(' ', '-'),
    );
  return slugs.map((slug, index) => {
    const earlier = slugs.slice(0, index).filter((each) => each === slug).length;
    return earlier ? `${slug}-${earlier}` : slug;
  });
}

function isBroken(link, page) {
  const target = new URL(link, new URL(page, root));
  if (target.protocol !== 'file:') return false;
  if (!existsSync(target)) return true;
  if (!target.hash || !target.pathname.endsWith('.md')) return false;
  const tokens = pages.find(({ page }) => new URL(page, root).pathname === target.pathname)?.tokens;
  return !anchorsOf(tokens ?? tokensOf(target)).includes(decodeURIComponent(target.hash.slice(1)));
}

describe("the manual's other examples", () => {
  for (const example of examples.filter(({ kind }) => !/^ya?ml$/.test(kind)))
    it(`${example.name} (${example.kind || 'plain'}) is valid`, () => check(example));

  it('would fail if they were wrong', () => {
    for (const [kind, text, message] of [
      ['sh', 'drover lsit', /unknown command/],
      ['sh', 'drover list && drover land k7 --force', /unknown option/],
      ['sh', 'source <(drover completion)', /missing required argument/],
      ['sh', 'drover show k7 m2 | less', /too many arguments/],
      ['sh', 'drover config set concurrency none', /concurrency/],
      ['sh', 'claude mcp add drover -- drover mpc', /unknown command/],
      ['sh', 'npm run nothing', /no script/],
      ['sh', 'drover add "unclosed', /bash -n/],
      ['json', '{ "drover.profiles": { "mine": { "comand": "x" } } }', /comand/],
      ['json', '{ "status": "need_input", "line": "top" }', /line/],
      ['json', '{ "other": 1 }', /Add a check/],
      ['ini', '[Service]\nExecStart=drover server', /unknown command/],
      ['xml', '<plist><dict></plist>', /closes nothing/],
      ['text', 'drover list', /Mark a block/],
      ['toml', 'a = 1', /Nothing validates/],
    ])
      assert.throws(() => check({ kind, text }), message, text);
  });
});

describe("the manual's links", () => {
  for (const { page, tokens } of pages)
    it(`in ${page} lead to files and headings that exist`, () => {
      const links = tokens
        .flatMap(({ children }) => children ?? [])
        .flatMap((token) => token.attrGet('href') ?? token.attrGet('src') ?? []);
      assert.deepEqual(
        links.filter((link) => isBroken(link, page)),
        [],
      );
    });
});
