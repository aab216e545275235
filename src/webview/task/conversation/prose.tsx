import markdownIt, { type Token } from 'markdown-it';
import { createContext, h, type ComponentChild, type ComponentChildren } from 'preact';
import { useContext, useEffect, useLayoutEffect, useMemo, useState } from 'preact/hooks';
import { plainText } from '../../../base/text';
import type { FromTaskPage } from '../../messages/pages';
import { pathsIn, type PathMention } from '../../messages/paths';
import { editor } from '../editor';

const Files = createContext<ReadonlySet<string>>(new Set());

/** Each path costs a look at the disk, so only this many of a text are considered. */
const MOST_PATHS = 40;
const WEB_ADDRESS = /\bhttps?:\/\/[^\s<>"'`()[\]]*[^\s<>"'`()[\].,;:!?]/gi;

const unasked = new Set<string>();

/** Asks about all the paths of one drawing together. */
function askAbout(paths: readonly string[]): void {
  if (unasked.size === 0 && paths.length > 0)
    setTimeout(() => {
      editor.post({ type: 'files', paths: [...unasked] });
      unasked.clear();
    });
  for (const path of paths) unasked.add(path);
}

/** Tells the texts inside it which paths have been found to be files. */
export function KnownFiles({ children }: { children: ComponentChildren }) {
  const [files, setFiles] = useState<ReadonlySet<string>>(new Set());
  useLayoutEffect(
    () =>
      editor.listen((message) => {
        if (message.type === 'files' && message.paths.length > 0)
          setFiles((known) => new Set([...known, ...message.paths]));
      }),
    [],
  );
  return <Files.Provider value={files}>{children}</Files.Provider>;
}

/** It has no address of its own, so nothing but a click on it does anything. */
export function Link({ to, children }: { to: FromTaskPage; children: ComponentChildren }) {
  const open = (event: Event) => {
    event.preventDefault();
    event.stopPropagation();
    editor.post(to);
  };
  return (
    <a class="link" href="#" onClick={open}>
      {children}
    </a>
  );
}

/** Text in which each path of a file opens it, and so does each web address. A link's text is always its target. */
export function Linked({ text: raw }: { text: string }) {
  const files = useContext(Files);
  const text = useMemo(() => plainText(raw), [raw]);
  const paths = useMemo((): PathMention[] => pathsIn(text).slice(0, MOST_PATHS), [text]);
  useEffect(() => askAbout(paths.map(({ path }) => path).filter((path) => !files.has(path))), [paths]);

  const links = [
    ...paths.flatMap(({ start, end, path, line }) =>
      files.has(path) ? { start, end, to: { type: 'open', path, line } as const } : [],
    ),
    ...[...text.matchAll(WEB_ADDRESS)].map(({ 0: url, index: start }) => ({
      ...{ start, end: start + url.length },
      to: { type: 'browse', url } as const,
    })),
  ].sort((one, other) => one.start - other.start);
  const pieces: ComponentChild[] = [];
  let done = 0;
  for (const { start, end, to } of links) {
    if (start < done) continue;
    pieces.push(text.slice(done, start), <Link to={to}>{text.slice(start, end)}</Link>);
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
