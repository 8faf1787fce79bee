/** How a forecaster compares with forecasts that need no model. */
import { z } from 'zod'

/** RMSE in the channel's units, at leads of 1 step, 2 steps and so on. Null where nothing could be compared. */
const ByLead = z.array(z.number().nullable())

export const ChannelScore = z.object({
  name: z.string(),
  units: z.string(),
  rmse: ByLead,
  persistence_rmse: ByLead,
  climatology_rmse: ByLead,
})
export type ChannelScore = z.infer<typeof ChannelScore>

/** Such as "leads 1 and 4 to 8". */
function describeLeads(leads: number[]): string {
  const firsts = leads.filter((lead) => !leads.includes(lead - 1))
  const lasts = leads.filter((lead) => !leads.includes(lead + 1))
  const spans = firsts.map((first, index) => (first === lasts[index] ? `${first}` : `${first} to ${lasts[index]}`))
  return `lead${leads.length > 1 ? 's' : ''} ${new Intl.ListFormat('en-GB').format(spans)}`
}

type Baseline = `${'persistence' | 'climatology'}_rmse`

/** A channel that never changes is no contest. */
function lostLeads(channel: ChannelScore, baseline: Baseline): number[] {
  return channel.rmse.flatMap((own, index) => {
    const theirs = channel[baseline][index]
    return own !== null && theirs && own >= theirs ? index + 1 : []
  })
}

/** How many steps ahead every channel beats both baselines. Infinity where none is seen to lose. */
export function usefulSteps(channels: ChannelScore[]): number {
  const lost = channels.flatMap((each) => [
    ...lostLeads(each, 'persistence_rmse'),
    ...lostLeads(each, 'climatology_rmse'),
  ])
  return Math.min(...new Set(lost)) - 1
}

const MAX_NAMED = 3

/** A sentence for each baseline that the model fails to beat somewhere. */
export function shortfalls(channels: ChannelScore[]): string[] {
  return (['persistence', 'climatology'] as const).flatMap((baseline) => {
    const lost = channels.flatMap((channel) => {
      const leads = lostLeads(channel, `${baseline}_rmse`)
      return leads.length === 0 ? [] : `at ${describeLeads(leads)}${channels.length > 1 ? ` for ${channel.name}` : ''}`
    })
    const more = lost.length > MAX_NAMED ? `; nor everywhere for ${lost.length - MAX_NAMED} more` : ''
    return lost.length === 0 ? [] : `It does not beat ${baseline} ${lost.slice(0, MAX_NAMED).join('; ')}${more}.`
  })
}
