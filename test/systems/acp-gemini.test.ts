import { gemini } from '../../src/agents/gemini';
import { contract } from '../agents/contract';
import { documentedProfiles } from './acp/profiles';

contract('gemini-acp', {
  lacks: ['questions', 'plans', 'compact', 'init'],
  version: gemini.testedVersion,
  setup: { settings: { profiles: documentedProfiles } },
});
