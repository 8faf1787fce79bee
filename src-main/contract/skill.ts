/**
 * Forecast skill: how a forecaster compares with two baselines. Persistence repeats the last input frame, and
 * climatology predicts the mean of the training period.
 */
import { z } from 'zod'

/** RMSE in the channel's units, at lead times of 1 step, 2 steps and so on. Null where nothing could be compared. */
const ByLead = z.array(z.number().nullable())

export const ChannelScore = z.object({
  name: z.string(),
  units: z.string(),
  rmse: ByLead,
  persistence_rmse: ByLead,
  climatology_rmse: ByLead,
})
export type ChannelScore = z.infer<typeof ChannelScore>

/** Formats a list of lead times, as in "leads 1 and 4 to 8". */
function describeLeads(leads: number[]): string {
  const firsts = leads.filter((lead) => !leads.includes(lead - 1))
  const lasts = leads.filter((lead) => !leads.includes(lead + 1))
  const spans = firsts.map((first, index) => (first === lasts[index] ? `${first}` : `${first} to ${lasts[index]}`))
  return `lead${leads.length > 1 ? 's' : ''} ${new Intl.ListFormat('en-GB').format(spans)}`
}

type Baseline = `${'persistence' | 'climatology'}_rmse`

/**
 * The lead times at which the model is no better than the baseline. A baseline error of 0, as in a constant channel,
 * cannot be beaten and is ignored.
 */
function leadsNotBeaten(channel: ChannelScore, baseline: Baseline): number[] {
  return channel.rmse.flatMap((own, index) => {
    const theirs = channel[baseline][index]
    return own !== null && theirs && own >= theirs ? index + 1 : []
  })
}

/** How many steps ahead every channel beats both baselines. Infinity when they all do at every lead that was scored. */
export function usefulSteps(channels: ChannelScore[]): number {
  const lost = channels.flatMap((each) => [
    ...leadsNotBeaten(each, 'persistence_rmse'),
    ...leadsNotBeaten(each, 'climatology_rmse'),
  ])
  return Math.min(...new Set(lost)) - 1
}

const MAX_NAMED = 3

/** A warning for each baseline that the model fails to beat in some channel at some lead time. */
export function baselineWarnings(channels: ChannelScore[]): string[] {
  return (['persistence', 'climatology'] as const).flatMap((baseline) => {
    const lost = channels.flatMap((channel) => {
      const leads = leadsNotBeaten(channel, `${baseline}_rmse`)
      return leads.length === 0 ? [] : `at ${describeLeads(leads)}${channels.length > 1 ? ` for ${channel.name}` : ''}`
    })
    const more = lost.length > MAX_NAMED ? `; nor everywhere for ${lost.length - MAX_NAMED} more` : ''
    return lost.length === 0 ? [] : `It does not beat ${baseline} ${lost.slice(0, MAX_NAMED).join('; ')}${more}.`
  })
}
