// What a scripted model needs to play a reviewer.
export const isReview = ({ prompts }) => prompts[0].includes('Review a change that another agent has made');

export const finding = (file, line, severity, text) => ({ file, line, severity, text });

export const verdict = (...findings) =>
  `I have read it.\n\n\`\`\`json\n${JSON.stringify({ summary: findings.length > 0 ? 'It has faults.' : 'It is sound.', findings })}\n\`\`\``;
