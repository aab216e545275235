import { type Command, Option } from 'commander';
import type { Api } from '../../api/api';
import { DroverError } from '../../base/errors';
import { count, oneLine } from '../../base/text';
import { effectOf, readChoices } from '../../core/question/answers';
import type { Choice, Part, QuestionView } from '../../core/question/question';
import { allOption, foldersFor, jsonOption, textFrom, wholeNumber, type JsonOption } from '../arguments';
import { askEachPart, isSomeoneThere, showQuestion } from '../ask';
import { tellIfStalled, withApi } from '../engine';
import { unlessInterrupted } from '../exit';
import { print, printJson, printTable, tell, type Styled } from '../output';
import { questionText } from '../wording';

const questions = (options: JsonOption & { all?: boolean }) =>
  withApi(async (api) => {
    const open = await api.questions({ folders: foldersFor(options) });
    if (options.json) return printJson(open);
    if (open.length === 0) tell('Nothing is waiting for an answer.');
    for (const question of open) {
      const { title, kind, task } = question;
      print([oneLine(title), 'bold'], [` (${kind}, task ${task})`, 'dim'], `\n${questionText(question)}\n`);
    }
  });

interface AnswerOptions {
  readonly all?: boolean;
  readonly text?: boolean;
  /** For each part, the numbers of its choices. */
  readonly choice?: number[][];
}

const addChoice = (numbers: string, earlier: number[][] = []) => [
  ...earlier,
  numbers.split(',').map((each) => wholeNumber(each.trim())),
];

function labelAt({ options }: Part, number: number): string {
  const label = options[number - 1]?.label;
  if (label !== undefined) return label;
  const offered = options.map((option, index) => `${index + 1}. ${oneLine(option.label)}`).join(', ');
  const advice = offered ? `The choices are: ${offered}.` : 'Answer this question in your own words.';
  throw new DroverError('invalid_answer', `There is no choice ${number}. ${advice}`);
}

/** Reads the arguments as the answer to each part of a question. */
function choicesFor(question: QuestionView, words: string[], text: string, options: AnswerOptions): Choice[] {
  const { parts } = question;
  if (options.choice) {
    if (options.choice.length !== parts.length)
      throw new DroverError(
        'invalid_answer',
        `This question has ${count(parts.length, 'part')}. Give one --choice for each.`,
      );
    const labelsOf = (part: Part, at: number) => (options.choice?.[at] ?? []).map((number) => labelAt(part, number));
    return readChoices(
      question,
      parts.map((part, at) => ({ labels: labelsOf(part, at) })),
    );
  }
  const lines = words.length > 1 && words.length === parts.length ? words.join('\n') : text;
  if (options.text) {
    const texts = parts.length === 1 ? [lines] : lines.trim().split(/\r?\n/);
    return readChoices(
      question,
      texts.map((each) => ({ labels: [], text: each })),
    );
  }
  try {
    return readChoices(question, lines);
  } catch (error) {
    if (!(error instanceof DroverError) || error.data.meant === undefined) throw error;
    throw new DroverError(error.code, `${error.message}\n--text refuses, with these words as your reason.`);
  }
}

async function give(api: Api, asked: QuestionView, choices: readonly Choice[]): Promise<void> {
  await api.answer({ question: asked.id, answer: choices.map((each) => ({ ...each, labels: [...each.labels] })) });
  tell(`Answered "${oneLine(asked.title)}": ${choices.map((each) => effectOf(asked, each).did).join(', ')}.`);
}

/** Asks until there is an answer that the question takes. Says whether there was, since it can be skipped. */
async function askAndGive(api: Api, question: QuestionView): Promise<boolean> {
  const { parts } = question;
  showQuestion(question, question.task);
  for (;;) {
    const lines = await askEachPart(parts);
    if (!lines) return false;
    try {
      const labelsIn = (part: Part, line = '') =>
        part.options.length > 0 && /^\d+( *, *\d+)*$/.test(line)
          ? line.split(',').map((each) => labelAt(part, Number(each)))
          : undefined;
      const typed = parts.map((part, at) => labelsIn(part, lines[at]));
      const read = (part: Part, line = '') => readChoices({ ...question, parts: [part] }, line);
      await give(
        api,
        question,
        parts.flatMap((part, at) => (typed[at] ? { labels: typed[at] } : read(part, lines[at]))),
      );
      return true;
    } catch (error) {
      if (!(error instanceof DroverError)) throw error;
      tell(error.message);
      if (error.code !== 'invalid_answer') return false;
    }
  }
}

/** Goes through the open questions, and those that come meanwhile. */
const answerEach = (options: { all?: boolean }) =>
  withApi(async (api) => {
    const [seen, answered] = [new Set<string>(), new Set<string>()];
    for (;;) {
      const open = await api.questions({ folders: foldersFor(options) });
      const next = open.find(({ id }) => !seen.has(id));
      if (!next) {
        tell(open.length > 0 ? `You skipped ${count(open.length, 'question')}.` : 'Nothing is waiting for an answer.');
        return tellIfStalled(api, await api.list({ ids: [...answered], rescan: false }));
      }
      seen.add(next.id);
      if (await askAndGive(api, next)) answered.add(next.task);
    }
  });

async function answer(
  id: string | undefined,
  words: string[],
  options: AnswerOptions,
  command: Command,
): Promise<void> {
  if (id === undefined && isSomeoneThere() && !options.choice) return answerEach(options);
  if (id === undefined) command.error("error: give a question's id. `drover questions` lists them");
  if (words.length > 0 === (options.choice !== undefined)) command.error('error: give either the answer or --choice');
  const text = await unlessInterrupted(textFrom(words));
  await withApi(async (api) => {
    const open = await api.questions();
    const fitting = open.filter((question) => question.id.startsWith(id) || question.task.startsWith(id));
    const asked = fitting.length === 1 ? fitting[0] : fitting.find((question) => question.id === id);
    // No question takes an empty answer, and the engine's refusal says whether this one is unknown, ambiguous or closed.
    if (!asked) return api.answer({ question: id, answer: [] });
    await give(api, asked, choicesFor(asked, words, text, options));
    await tellIfStalled(api, [await api.get({ task: asked.task })]);
  });
}

const grants = (options: JsonOption & { all?: boolean; revoke?: string[] }) =>
  withApi(async (api) => {
    if (options.revoke) {
      const before = await api.grants();
      const ids = [...new Set(options.revoke)];
      const named = before.filter(({ id }) => ids.includes(id));
      // The engine refuses an unknown id, and with those first a typing mistake changes nothing.
      const unknown = ids.filter((id) => !named.some((grant) => grant.id === id));
      for (const grant of [...unknown, ...named.map(({ id }) => id)]) await api.revokeGrant({ grant });
      return options.json ? printJson(named) : named.forEach(({ text }) => tell(`Revoked: ${text}`));
    }
    const folders = foldersFor(options);
    const held = await api.grants({ folders });
    if (options.json) return printJson(held);
    if (held.length === 0)
      return tell(`No standing permissions${folders ? ' in this repository. --all shows the others' : ''}.`);
    printTable([
      ['ID', 'FOR', 'ALLOWS'].map((name): Styled => [name, 'bold']),
      ...held.map(({ id, repo, task, text }) => [id, task ? `task ${task}` : repo, text.replaceAll('\n', ' ⏎ ')]),
    ]);
  });

export function addQuestionCommands(program: Command): void {
  program
    .command('questions')
    .description('list the questions, permissions and plans that wait for you')
    .addOption(allOption())
    .addOption(jsonOption())
    .action(questions);

  program
    .command('answer')
    .description('answer a question, by label or in your own words; with no id, each in turn')
    .argument('[id]', "the question's id, or its task's")
    .argument('[text...]', 'the answer, or - for standard input; for a question in parts, an argument for each')
    .option('--text', 'send the words as your own, even if they look like a choice')
    .addOption(
      new Option('--choice <n>', 'pick by number, from 1; commas pick several; repeat it for each part')
        .argParser(addChoice)
        .conflicts('text'),
    )
    .addOption(allOption())
    .action(answer);

  program
    .command('grants')
    .description('list the standing permissions that you have given, or revoke some')
    .option('--revoke <id...>', 'take these back, so that the next such request asks again')
    .addOption(allOption())
    .addOption(jsonOption())
    .action(grants);
}
