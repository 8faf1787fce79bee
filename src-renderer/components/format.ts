/** Formats numbers, sizes and times for display. */
import type { Score } from '@contract/run'

const integer = new Intl.NumberFormat('en', { maximumFractionDigits: 0 })
const threeDigits = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 })
const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 })
const dateTime = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'short' })

export const formatCount = (count: number) => integer.format(count)
export const formatLoss = (loss: number) => (loss > 0 && loss < 0.01 ? loss.toPrecision(3) : loss.toFixed(3))
export const formatReward = (reward: number) => reward.toFixed(2).replace('-', '−')
export const formatPercent = (share: number) => `${Math.round(100 * share)}%`
/** A percentage with up to two decimals. Whole percentages would repeat at every tick for values near zero. */
export const formatFinePercent = (share: number) => `${Number((100 * share).toFixed(2))}%`
/** Formats a score's loss, or its reward if it has no loss (an agent's score). */
export const formatScore = ({ loss, reward }: Score) => (loss === undefined ? formatReward(reward!) : formatLoss(loss))
export const formatParameters = (count: number) => `${compact.format(count)} parameters`
export const formatDateTime = (iso: string) => dateTime.format(new Date(iso))
export const plural = (count: number, noun: string) => `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`

/** Formats a physical quantity with enough significant digits (3 to 7) to resolve a range of size `spread`. */
export function formatValue(value: number, spread = Math.abs(value)): string {
  const size = Math.abs(value)
  const digits = Math.min(7, 3 + Math.max(0, Math.floor(Math.log10(size / spread)) || 0))
  const rounded = Number(value.toPrecision(digits))
  return (size > 0 && (size < 1e-4 || size >= 1e7) ? rounded.toExponential() : String(rounded)).replaceAll('-', '−')
}

export function formatBytes(bytes: number): string {
  const units = ['bytes', 'kB', 'MB', 'GB', 'TB']
  let power = 0
  while (bytes >= 999.5 * 1000 ** power && power < units.length - 1) power++
  return `${threeDigits.format(bytes / 1000 ** power)} ${units[power]}`
}

export const formatMegabytes = (megabytes: number) => formatBytes(megabytes * 1e6)

export function formatDuration(seconds: number): string {
  if (seconds < 59.5) return `${Math.max(1, Math.round(seconds))} s`
  const minutes = Math.round(seconds / 60)
  if (minutes < 60) return `${minutes} min`
  return `${Math.floor(minutes / 60)} h${minutes % 60 ? ` ${minutes % 60} min` : ''}`
}
