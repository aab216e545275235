import type { Handlers } from '../../api/method';
import type { taskMethods } from '../../api/methods/tasks';
import { DroverError } from '../../base/errors';
import { oneLine } from '../../base/text';
import { questionView, readChoices } from '../../core/question/answers';
import type { Question } from '../../core/question/question';
import { activeStates } from '../../core/task/task';
import type { TaskFiles } from '../ports/store';
import type { Questions } from '../questions/questions';
import type { Control } from '../run/control';
import type { Ledger } from '../state/ledger';
import type { ReposOf } from '../workspace/repos-of';
import type { Views } from './views';

interface Parts {
  readonly ledger: Ledger;
  readonly views: Views;
  readonly files: TaskFiles;
  readonly reposOf: ReposOf;
  readonly control: Control;
  readonly questions: Questions;
}

type Names = 'list' | 'get' | 'timeline' | 'stopAll' | 'questions' | 'answer' | 'holdQuestion';

/** The calls over many tasks, and over their questions. */
export function listingHandlers({
  ledger,
  views,
  files,
  reposOf,
  control,
  questions,
}: Parts): Pick<Handlers<typeof taskMethods>, Names> {
  const { store } = ledger;

  function find(id: string): Question {
    const exact = store.question(id);
    if (exact) return exact;
    const [first, second] = store
      .questions('open')
      .filter((open) => open.id.startsWith(id) || open.task.startsWith(id));
    if (!first)
      throw new DroverError(
        'question_unknown',
        `There is no open question "${oneLine(id)}", nor a task of that id with one.`,
      );
    if (second) throw new DroverError('question_ambiguous', `"${id}" fits several open questions. Give one's own id.`);
    return first;
  }

  function requireOpen(question: Question): Question {
    if (question.state === 'open') return question;
    throw new DroverError('question_closed', `"${oneLine(question.text, 80)}" has been ${question.state} already.`);
  }

  return {
    list: async ({ folders, ...query }) =>
      ledger.stored(views.tasks(store.tasks({ ...query, repos: folders && (await reposOf(folders)) }))),
    get: ({ task }) => ledger.stored(views.detail(ledger.task(task))),
    timeline: ({ task, limit }) => files.readTimeline(ledger.task(task).id, limit),

    async stopAll({ folders }) {
      const tasks = store.tasks({ states: activeStates, repos: folders && (await reposOf(folders)) });
      await Promise.all(tasks.map(({ id }) => control.cancel(id)));
      return views.tasks(tasks.map(({ id }) => ledger.task(id)));
    },

    async questions({ task, folders }) {
      const repos = folders && (await reposOf(folders));
      const only = task === undefined ? undefined : ledger.task(task).id;
      return store.questions('open').flatMap((question) => {
        const { id, spec, workspace } = ledger.task(question.task);
        const wanted = (only ?? id) === id && (!repos || workspace.repos.some(({ path }) => repos.includes(path)));
        return wanted ? questionView(question, spec.title) : [];
      });
    },

    async answer({ question: id, answer, key }) {
      const task = store.question(id)?.task ?? store.tasks({ idPrefix: id, limit: 1 })[0]?.id ?? find(id).task;
      await ledger.once(task, key, () => {
        const question = requireOpen(find(id));
        return questions.answer(question, { by: 'user', choices: readChoices(question, answer) }, { key });
      });
    },

    async holdQuestion({ question: id }) {
      const question = requireOpen(find(id));
      await ledger.commit(question.task, { questions: [{ ...question, deadline: undefined }] });
    },
  };
}
