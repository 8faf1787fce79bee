import { unsupported } from './folder'

/**
 * GGUF describes sliding windows by one period n: every nth layer has full attention, and the others slide. `types` is
 * the `layer_types` of config.json.
 */
export function slidingPeriod(types: string[] | null | undefined, defaultPeriod: number): number {
  if (!types) return defaultPeriod
  const period = types.indexOf('full_attention') + 1 || types.length + 1
  if (types.every((type, index) => (type === 'full_attention') === ((index + 1) % period === 0))) return period
  throw unsupported('its sliding windows follow no regular pattern')
}
