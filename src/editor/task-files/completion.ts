import * as vscode from 'vscode';
import { stringify } from 'yaml';
import { jsonSchemas } from '../../core/task-file/json-schema';
import { inertMarkdown } from '../inert-text';
import { configFiles, isConfigFile, taskFiles } from './diagnostics';
import { fieldsAt, keysAbove, valuesAt, type Schema } from './schema-help';

const yamlFiles = [...taskFiles, ...configFiles].map((filter) => ({ ...filter, language: 'yaml' }));

let schemas: ReturnType<typeof jsonSchemas> | undefined;

/** The schema and the enclosing keys at a position, unless the YAML extension is there to do the job. */
function contextAt(document: vscode.TextDocument, position: vscode.Position) {
  if (vscode.extensions.getExtension('redhat.vscode-yaml')) return undefined;
  const lines = document.getText(new vscode.Range(new vscode.Position(0, 0), position)).split(/\r?\n/);
  const keys = keysAbove(lines);
  schemas ??= jsonSchemas();
  const schema: Schema = isConfigFile(document) ? schemas.config : schemas.task;
  return keys && { schema, keys, typed: (lines.at(-1) ?? '').replace(/^\s*(-\s+)*/, '') };
}

function provideCompletionItems(document: vscode.TextDocument, position: vscode.Position): vscode.CompletionItem[] {
  const context = contextAt(document, position);
  if (!context) return [];
  const { schema, keys, typed } = context;
  const key = /^([\w-]+):\s+\w*$/.exec(typed)?.[1];
  if (key !== undefined)
    return valuesAt(schema, [...keys, key]).map((value) => {
      const item = new vscode.CompletionItem(value, vscode.CompletionItemKind.Value);
      item.insertText = /^\w+$/.test(value) ? value : stringify(value).trim();
      return item;
    });
  if (!/^\w*$/.test(typed)) return [];
  return [...fieldsAt(schema, keys)].map(([name, meaning]) => {
    const item = new vscode.CompletionItem(name, vscode.CompletionItemKind.Property);
    item.documentation = meaning;
    item.insertText = `${name}: `;
    if (valuesAt(schema, [...keys, name]).length > 0)
      item.command = { command: 'editor.action.triggerSuggest', title: 'Suggest' };
    return item;
  });
}

function provideHover(document: vscode.TextDocument, position: vscode.Position): vscode.Hover | undefined {
  const range = document.getWordRangeAtPosition(position, /\w+(?=:)/);
  const context = range && contextAt(document, range.end);
  const meaning = context && fieldsAt(context.schema, context.keys).get(context.typed);
  return meaning ? new vscode.Hover(new vscode.MarkdownString(inertMarkdown(meaning)), range) : undefined;
}

/** VS Code gives schema help for JSON by itself, but none for YAML. */
export const offerCompletion = (): vscode.Disposable =>
  vscode.Disposable.from(
    vscode.languages.registerCompletionItemProvider(yamlFiles, { provideCompletionItems }),
    vscode.languages.registerHoverProvider(yamlFiles, { provideHover }),
  );
