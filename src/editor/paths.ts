export { isWithin } from '../base/paths';
