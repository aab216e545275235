// What a scripted model needs to play a reviewer.
export const isReview = ({ prompts }) => prompts[0].includes('Review a change that another agent has made');

export const finding = (file, line, severity, text) => ({ file, line, severity, text });

export const verdict = (...findings) =>
  `I have read it.\n\n\`\`\`json\n${JSON.stringify({ summary: findings.length > 0 ? 'It has faults.' : 'It is sound.', findings })}\n\`\`\``;

/** A call of one of the tools that `delegate` gives, by the name that each CLI shows its model. */
export const taskTool = ({ cli }, name, input) => ({
  tool: { name: cli === 'gemini' ? `mcp_drover_tasks_${name}` : `mcp__drover_tasks__${name}`, input },
});
