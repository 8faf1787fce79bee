import type { GroupSummary } from '@contract/agent'
import { isActive, type Run } from '@contract/run'
import { keepPreviousData, useQuery } from '@tanstack/react-query'
import { ChevronLeft, ChevronRight, Route } from 'lucide-react'
import { useState } from 'react'
import { call } from '../../api/connection'
import { IconButton } from '../../components/Button'
import { formatCount, formatReward } from '../../components/format'
import { Empty, Loaded } from '../../components/Page'
import { Thumbnails } from '../../components/Pictures'
import { GroupView } from './GroupView'
import { SaveEpisodes } from './SaveEpisodes'

const PAGE_GROUPS = 5

function describeRewards(rewards: GroupSummary['rewards']): string {
  const scored = rewards.filter((reward) => reward !== null)
  if (scored.length === 0) return 'abandoned'
  const [low, high] = [Math.min(...scored), Math.max(...scored)].map(formatReward)
  return low !== high ? `${low} to ${high}` : `${scored.length > 1 ? 'all ' : ''}${low}`
}

function OpenGroup({ run, summary: { group, rewards } }: { run: string; summary: GroupSummary }) {
  const query = useQuery({
    queryKey: ['group', run, group, rewards.length],
    queryFn: () => call('episodes.group', { run, group }),
    placeholderData: keepPreviousData,
  })
  return <Loaded query={query}>{(found) => <GroupView group={found} />}</Loaded>
}

export function Episodes({ run }: { run: Run }) {
  const [{ held_out, skip }, setPage] = useState({ held_out: false, skip: 0 })
  // Store the whole summary, so that the chosen group stays open after newer groups push it off the page.
  const [chosen, choose] = useState<GroupSummary>()
  const query = useQuery({
    queryKey: ['groups', run.run, run.status, held_out, skip],
    queryFn: () => call('episodes.groups', { run: run.run, held_out, skip, count: PAGE_GROUPS }),
    placeholderData: keepPreviousData,
    refetchInterval: isActive(run.status) && 2000,
  })
  const { groups = [], total = 0 } = query.data ?? {}
  const open = chosen ? (groups.find(({ group }) => group === chosen.group) ?? chosen) : groups[0]
  const turnPage = (page: { held_out: boolean; skip: number }) => {
    setPage(page)
    choose(undefined)
  }

  return (
    <div className="stack snug">
      <div className="row wrap">
        <select
          className="input compact"
          aria-label="Which episodes"
          value={String(held_out)}
          onChange={({ target }) => turnPage({ held_out: target.value === 'true', skip: 0 })}
        >
          <option value="false">Training</option>
          <option value="true">Held-out</option>
        </select>
        <IconButton
          label="Newer"
          data-repeats
          icon={ChevronLeft}
          disabled={skip === 0}
          onClick={() => turnPage({ held_out, skip: skip - PAGE_GROUPS })}
        />
        <IconButton
          label="Older"
          data-repeats
          icon={ChevronRight}
          disabled={skip + PAGE_GROUPS >= total}
          onClick={() => turnPage({ held_out, skip: skip + PAGE_GROUPS })}
        />
        <span className="grow muted figures">
          {total > 0 &&
            `${formatCount(skip + 1)} to ${formatCount(skip + groups.length)} of ${formatCount(total)} groups`}
        </span>
        <SaveEpisodes run={run} />
      </div>
      <Loaded query={query}>
        {() =>
          open ? (
            <>
              <div className="list groups" role="radiogroup" aria-label="Groups">
                {groups.map((summary) => (
                  <label key={summary.group} className="item">
                    <input
                      type="radio"
                      name="group"
                      checked={summary.group === open.group}
                      onChange={() => choose(summary)}
                    />
                    <span className="muted figures fixed">
                      {held_out ? 'Step' : 'Round'} {formatCount(summary.round)}
                    </span>
                    <Thumbnails pictures={summary.pictures?.slice(0, 1)} />
                    <span className="grow clip">{summary.prompt}</span>
                    <span className="muted figures fixed">{describeRewards(summary.rewards)}</span>
                  </label>
                ))}
              </div>
              <OpenGroup run={run.run} summary={open} />
            </>
          ) : (
            <Empty
              icon={Route}
              title="No episodes yet"
              text="Each attempt at a task will be here, turn by turn, with its reward."
            />
          )
        }
      </Loaded>
    </div>
  )
}
