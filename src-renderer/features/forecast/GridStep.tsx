import './hold-grid'
import type { GridSource, GridSummary } from '@contract/grid'
import type { Run } from '@contract/run'
import { keepPreviousData, queryOptions, useMutation, useQuery } from '@tanstack/react-query'
import { Globe } from 'lucide-react'
import { useState } from 'react'
import { call } from '../../api/connection'
import { queryClient } from '../../api/queries'
import { Button } from '../../components/Button'
import { FailureNotice, Notice } from '../../components/Notice'
import { PageHeader, Section } from '../../components/Page'
import { ProgressView, TaskView } from '../../components/Progress'
import { plural } from '../../components/format'
import { ChooseFile } from '../run/ChooseAgain'
import { EarlierStage } from '../wizard/EarlierStage'
import { StepFooter } from '../wizard/StepFooter'
import { draft, updateDraft } from '../wizard/draft'
import { importTask } from '../wizard/import-data'
import { AxesQuestion } from './AxesQuestion'
import { DataMap } from './DataMap'
import { SelectionForm, type Unread } from './SelectionForm'
import { changeSelection, gridName, isGone, moveGrid, offerQuery } from './grid-draft'

function describeSize({ grid, times, samples }: GridSummary): string {
  const cells = `${grid.height.values.length} × ${grid.width.values.length} cells`
  const frames = `${samples > 1 ? `${plural(samples, 'sample')} of ` : ''}${plural(times.length, 'frame')}`
  return `${frames} · ${cells} · ${plural(grid.channels.length, 'channel')}`
}

/**
 * The result includes the source that it describes, so that the map never requests a selection that the host has not
 * validated yet.
 */
const summaryQuery = (source: GridSource) =>
  queryOptions({
    queryKey: ['summary', source],
    queryFn: async ({ signal }) => ({ source, ...(await call('grids.summarize', source, { signal })) }),
  })

/** The wizard's data step for a forecaster: previews the gridded data and asks which part to train on. */
export function GridStep({ source, earlier }: { source: GridSource; earlier: Run | undefined }) {
  const { path, selection } = source
  const offer = useQuery({ ...offerQuery(source), placeholderData: keepPreviousData })
  const unnamed = offer.data && 'unnamed' in offer.data ? offer.data.unnamed : undefined
  const choices = offer.data && !('unnamed' in offer.data) ? offer.data : undefined
  const summary = useQuery({ ...summaryQuery(source), enabled: !!choices, placeholderData: keepPreviousData })
  // Pressing Continue also commits the field that was being edited, so that selection has to be checked first.
  const proceed = useMutation({ mutationFn: () => queryClient.ensureQueryData(summaryQuery(draft.get().grid!)) })
  const [unread, setUnread] = useState<Unread>({})
  const known = choices && summary.data
  const failure = offer.error ?? (choices && summary.error)
  const { variables, region, depths, dates, coarsen } = selection
  const isNarrowed = !!(variables ?? region ?? depths ?? dates) || coarsen > 1
  const whole = { variables: undefined, region: undefined, depths: undefined, dates: undefined, coarsen: 1 }

  return (
    <>
      <PageHeader
        title="Check your data"
        lead="The model will learn to forecast each frame from those before it. Grey cells are land or missing."
      />
      {earlier && <EarlierStage run={earlier} advice={undefined} />}
      <TaskView task={importTask} waiting="Reading the file" />
      <div className="stack snug">
        <div className="card row wrap">
          <div className="row loose grow">
            <span className="emblem neutral">
              <Globe />
            </span>
            <div className="grow lines">
              <span className="strong clip">{gridName(source)}</span>
              <span className="muted">
                {known && `${describeSize(known)}${choices.files > 1 ? ` · ${plural(choices.files, 'file')}` : ''}`}
              </span>
            </div>
          </div>
          {selection.axes && <Button onClick={() => changeSelection({ ...whole, axes: undefined })}>Axes</Button>}
          <Button
            onClick={() => updateDraft({ grid: null, dataset: null, settings: earlier ? draft.get().settings : {} })}
          >
            Change data
          </Button>
        </div>
        {isGone(offer.error) && <ChooseFile lost={{ key: 'data', path }} onChoose={moveGrid} />}
        {failure && !isGone(offer.error) && (
          <FailureNotice failure={failure}>
            {isNarrowed && <Button onClick={() => changeSelection(whole)}>Use all of it</Button>}
          </FailureNotice>
        )}
        {!failure && !known && !unnamed && (
          <div className="card">
            <ProgressView progress={null} waiting="Reading the data" />
          </div>
        )}
        {known && known.coarsen > known.source.selection.coarsen && (
          <Notice
            tone="info"
            title="This grid is large for this computer."
            detail={`Averaging ${known.coarsen} × ${known.coarsen} cells makes it fit with room to spare. So would a smaller region.`}
          >
            <Button onClick={() => changeSelection({ coarsen: known.coarsen })}>Coarsen by {known.coarsen}</Button>
          </Notice>
        )}
        {known?.warnings.map((warning) => (
          <Notice key={warning} tone="warning" title={warning} />
        ))}
        {known && <DataMap source={known.source} summary={known} />}
      </div>
      {unnamed && <AxesQuestion key={unnamed.variable} {...unnamed} />}
      {choices && (
        <Section title="Which part to learn from">
          <SelectionForm offer={choices} selection={selection} unread={unread} onUnread={setUnread} />
        </Section>
      )}
      <StepFooter>
        <Button
          variant="primary"
          disabled={!known || !!failure || Object.keys(unread).length > 0}
          busy={proceed.isPending}
          onClick={() => proceed.mutate(undefined, { onSuccess: () => updateDraft({ step: 'settings' }) })}
        >
          Continue
        </Button>
      </StepFooter>
    </>
  )
}
