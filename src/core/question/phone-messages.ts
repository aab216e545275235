import { count, head, oneLine, paragraphs, plainText } from '../../base/text';
import { decides } from './answers';
import { commandShownInFull, phoneParts, type PhoneAnswers, type PhoneMessage } from './phone';
import { commandAskedAbout, type Ask, type Option, type Part } from './question';

/** ntfy refuses a fourth. */
const BUTTONS_IN_A_MESSAGE = 3;
/** Each message counts against the server's rate limit, so a question gets only so many. */
const MOST_CHOICES = 24;
const MOST_TEXT_MESSAGES = 4;
/** ntfy takes under 4,096, and a push service less with the buttons. This leaves room for the deadline. */
const MESSAGE_BYTES = 3000;

const SECRET_LENGTH = 24;
/** Short enough to type. Only those who have a login to the topic can try one. */
const CODE_LENGTH = 4;

interface Terms {
  readonly answers: PhoneAnswers;
  /** Whether the server takes a button's request. */
  readonly hasButtons: boolean;
  /** Why it is put again. */
  readonly notice?: string;
  /** Why less can be answered than the user has asked for. */
  readonly problems: readonly string[];
  readonly random: (length: number) => string;
}

/** The messages that put a question to the phone, in order. Each part has its own. */
export function phoneMessages(question: Ask, title: string, terms: Terms): PhoneMessage[] {
  const { answers, hasButtons, notice, problems, random } = terms;
  const parts = phoneParts(question, answers).map((part) => (hasButtons ? part : { ...part, options: [] }));
  const isAnswerable = parts.length > 0 && parts.every(({ options, freeText }) => options.length > 0 || freeText);
  const opening = paragraphs(notice, openingOf(question));

  function messagesFor(part: Part, index: number) {
    const code = part.freeText ? random(CODE_LENGTH) : undefined;
    const asked = parts.length > 1 ? `Part ${index + 1} of ${parts.length}: ${part.text}` : unsaid(question, part);
    const offered = part.options.slice(0, MOST_CHOICES);
    const groups = Math.max(1, Math.ceil(offered.length / BUTTONS_IN_A_MESSAGE));
    return Array.from({ length: groups }, (_, group) => {
      const options = offered.slice(group * BUTTONS_IN_A_MESSAGE, (group + 1) * BUTTONS_IN_A_MESSAGE);
      // With no buttons, the choices are still what a written answer is about.
      const listed =
        hasButtons || decides(question) ? options : (question.parts[index]?.options ?? []).slice(0, MOST_CHOICES);
      const texts =
        group === 0
          ? pieces(paragraphs(index === 0 && opening, asked, list(listed)), hints(question, part, code))
          : [paragraphs(`More choices for: ${oneLine(part.text, 200)}`, list(options))];
      const buttons = options.map(({ label }) => ({ label, secret: random(SECRET_LENGTH) }));
      return texts.map((text, at) => ({ part: index, text, code, buttons: at === texts.length - 1 ? buttons : [] }));
    }).flat();
  }

  function withoutAnswers() {
    const asked = question.parts.map((part) =>
      paragraphs(question.parts.length > 1 ? part.text : unsaid(question, part), list(part.options)),
    );
    const texts = pieces(paragraphs(opening, ...asked), paragraphs('Answer this in Drover.', ...problems));
    return texts.map((text) => ({ part: 0, text, buttons: [] }));
  }

  const messages = isAnswerable ? parts.flatMap(messagesFor) : withoutAnswers();
  return messages.map((message, index) => {
    const place = messages.length > 1 ? ` (${index + 1}/${messages.length})` : '';
    return { ...message, id: random(12), title: `Needs you: ${oneLine(title)}${place}` };
  });
}

function openingOf(question: Ask): string {
  const { kind, text, detail, parts } = question;
  const command = commandAskedAbout(question);
  if (command) return paragraphs('Run this command?', commandShownInFull(question) ?? head(command, 400));
  // With several parts, the question's own text only repeats them.
  if (parts.length > 1 && parts.some((part) => text.includes(part.text))) return '';
  if (kind === 'plan') return paragraphs(text, detail?.text);
  return detail?.format === 'markdown' ? detail.text : text;
}

const unsaid = ({ text }: Ask, part: Part): string => (text.includes(part.text) ? '' : part.text);

const list = (options: readonly Option[]): string =>
  options
    .map(({ label, description }) => `• ${oneLine(description ? `${label}: ${description}` : label, 220)}`)
    .join('\n');

function hints(question: Ask, { options, multiple }: Part, code: string | undefined): string {
  const left = options.length - MOST_CHOICES;
  const lines = [
    question.kind === 'permission' &&
      commandShownInFull(question) === undefined &&
      'Only a command that is shown in full can be allowed from here.',
    multiple && options.length > 0 && 'A tap picks one choice. Pick several in Drover.',
    left > 0 && `Drover has ${count(left, 'more choice')}.`,
    code &&
      (decides(question)
        ? `To refuse with a reason, send to this topic: ${code} your reason`
        : `To write an answer, send to this topic: ${code} your answer`),
  ];
  return lines.filter(Boolean).join('\n');
}

const encoder = new TextEncoder();

/** As much of the start of a text as fits in so many bytes. */
const fitting = (text: string, bytes: number): string =>
  text.slice(0, encoder.encodeInto(text, new Uint8Array(bytes)).read);

/** A text as messages. The last has all of `ending`, even if the text is cut. */
function pieces(text: string, ending: string): string[] {
  const all: string[] = [];
  let rest = plainText(text);
  while (rest.trim() !== '' && all.length < MOST_TEXT_MESSAGES) {
    const most = fitting(rest, MESSAGE_BYTES);
    const lineEnd = most === rest ? -1 : most.lastIndexOf('\n');
    const piece = lineEnd > most.length / 2 ? most.slice(0, lineEnd + 1) : most;
    all.push(piece);
    rest = rest.slice(piece.length);
  }
  const close = paragraphs(rest.trim() !== '' && 'This is cut short. The rest is in Drover.', ending);
  const joined = paragraphs(all.at(-1), close);
  return fitting(joined, MESSAGE_BYTES) === joined ? [...all.slice(0, -1), joined] : [...all, close];
}
