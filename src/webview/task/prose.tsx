import markdownIt, { type Token } from 'markdown-it';
import { createContext, h, type ComponentChild } from 'preact';
import { useContext, useMemo } from 'preact/hooks';
import { plainText } from '../../base/text';
import { pathsIn } from '../messages/paths';
import { editor } from './editor';

/** The paths that are known to be files. */
export const Files = createContext<ReadonlySet<string>>(new Set());

/** Text in which each path of a file opens it. */
export function Linked({ text: raw }: { text: string }) {
  const files = useContext(Files);
  const text = plainText(raw);
  const pieces: ComponentChild[] = [];
  let done = 0;
  for (const { start, end, path, line } of pathsIn(text).filter(({ path }) => files.has(path))) {
    const open = (event: Event) => {
      event.preventDefault();
      editor.post({ type: 'open', path, line });
    };
    pieces.push(
      text.slice(done, start),
      <a class="link" href="#" onClick={open}>
        {text.slice(start, end)}
      </a>,
    );
    done = end;
  }
  return <>{[...pieces, text.slice(done)]}</>;
}

// An agent's words may quote anything that it read. Links and images stay as written, so none can hide its target.
const parser = markdownIt({ html: false, breaks: true }).disable(['link', 'image', 'autolink', 'reference']);

/** Builds elements from tokens, so that no text is ever parsed as HTML. */
function elements(tokens: readonly Token[]): ComponentChild[] {
  const root: ComponentChild[] = [];
  const open: { token: Token; children: ComponentChild[] }[] = [];
  for (const token of tokens.filter(({ hidden }) => !hidden)) {
    if (token.nesting === 1) {
      open.push({ token, children: [] });
      continue;
    }
    const closed = token.nesting === -1 ? open.pop() : undefined;
    (open.at(-1)?.children ?? root).push(closed ? container(closed.token, closed.children) : leaf(token));
  }
  return root;
}

function container(token: Token, children: ComponentChild[]): ComponentChild {
  if (token.type === 'heading_open') return <p class="caption">{children}</p>;
  return h(token.tag, { start: token.attrGet('start') ?? undefined }, children);
}

function leaf({ type, content, children }: Token): ComponentChild {
  const text = <Linked text={content} />;
  if (type === 'inline') return elements(children ?? []);
  if (type === 'fence' || type === 'code_block') return <pre>{text}</pre>;
  if (type === 'code_inline') return <code>{text}</code>;
  if (type === 'softbreak' || type === 'hardbreak') return <br />;
  return type === 'hr' ? <hr /> : text;
}

export const Markdown = ({ text }: { text: string }) => (
  <div class="markdown">{useMemo(() => elements(parser.parse(plainText(text), {})), [text])}</div>
);
