import type { GridOffer, Selection } from '@contract/grid'
import { type ReactNode, useId } from 'react'
import { Checkboxes } from '../../components/Checkboxes'
import { formatValue } from '../../components/format'
import { edgeAdvice, readEdge } from './coordinates'
import { changeSelection } from './grid-draft'

type Offer = Exclude<GridOffer, { unnamed: unknown }>

/** The text that could not be read, by the label of its field. The selection keeps that field's earlier value. */
export type Unread = Record<string, string>

interface SelectionFormProps {
  offer: Offer
  selection: Selection
  unread: Unread
  onUnread: (unread: Unread) => void
}

interface LimitInputProps extends Pick<SelectionFormProps, 'unread' | 'onUnread'> {
  label: string
  value: string | number | null | undefined
  placeholder: string
  accepts?: (text: string) => boolean
  /** What to say when the text is not accepted. */
  advice?: string
  onChange: (text: string) => void
}

/** A text input that commits on blur or Enter, because each change rereads the data. Blank means no limit. */
function LimitInput({ label, value, placeholder, accepts, advice, unread, onUnread, onChange }: LimitInputProps) {
  const id = useId()
  const { [label]: refused, ...others } = unread
  const commit = (text: string) => {
    const isBad = text !== '' && accepts?.(text) === false
    onUnread(isBad ? { ...others, [label]: text } : others)
    if (!isBad && text !== String(value ?? '')) onChange(text)
  }
  return (
    <div className="limit lines small">
      <label className="lines muted">
        {label}
        <input
          key={value}
          className="input figures"
          defaultValue={refused ?? value ?? ''}
          placeholder={placeholder}
          aria-invalid={refused !== undefined}
          aria-describedby={refused && id}
          onBlur={({ target }) => commit(target.value.trim())}
          onKeyDown={({ key, currentTarget }) => key === 'Enter' && commit(currentTarget.value.trim())}
        />
      </label>
      {refused !== undefined && (
        <span id={id} className="invalid" role="alert">
          {advice}
        </span>
      )}
    </div>
  )
}

function Row({ title, children }: { title: string; children: ReactNode }) {
  return (
    <div className="selection-row" role="group" aria-label={title}>
      <span className="strong">{title}</span>
      <div className="row wrap">{children}</div>
    </div>
  )
}

const sidesOf = ({ geographic }: Offer) =>
  geographic ? ['South', 'North', 'West', 'East'] : ['From row', 'To row', 'From column', 'To column']

export function SelectionForm({ offer, selection, ...reading }: SelectionFormProps) {
  const { variables, levels, geographic } = offer
  const { region = offer.region, dates = [null, null] } = selection
  const setSide = (side: number, text: string) => {
    const next = region.with(side, text === '' ? offer.region[side]! : readEdge(text, side, geographic)!)
    changeSelection({ region: next.every((edge, at) => edge === offer.region[at]) ? undefined : next })
  }
  return (
    <div className="list">
      {variables.length > 1 && (
        <Row title="Variables">
          <Checkboxes
            minChosen={1}
            all={variables.map(({ name }) => name)}
            chosen={selection.variables ?? variables.filter(({ chosen }) => chosen).map(({ name }) => name)}
            label={(name) => name}
            onChange={(chosen) => {
              // A variable on a different grid cannot be combined with the others, so it replaces them.
              const incompatible = variables.find(({ name, fits }) => !fits && chosen.includes(name))
              changeSelection(
                incompatible ? { variables: [incompatible.name], depths: undefined } : { variables: chosen },
              )
            }}
          />
        </Row>
      )}
      {levels.length > 1 && (
        <Row title="Depths">
          <Checkboxes
            minChosen={1}
            all={levels}
            chosen={selection.depths ?? levels}
            label={(level) => `${formatValue(level)} ${offer.level_units}`}
            onChange={(depths) => changeSelection({ depths })}
          />
        </Row>
      )}
      <Row title="Region">
        {sidesOf(offer).map((label, side) => (
          <LimitInput
            key={label}
            label={label}
            value={region[side] === offer.region[side] ? null : region[side]}
            placeholder={String(Number(offer.region[side]!.toPrecision(5)))}
            accepts={(text) => readEdge(text, side, geographic) !== undefined}
            advice={edgeAdvice(side, geographic)}
            {...reading}
            onChange={(text) => setSide(side, text)}
          />
        ))}
      </Row>
      <Row title="Dates">
        {['First', 'Last'].map((label, end) => (
          <LimitInput
            key={label}
            label={label}
            value={dates[end]}
            placeholder={offer.dates[end]!}
            {...reading}
            onChange={(text) => changeSelection({ dates: dates.with(end, text || null) })}
          />
        ))}
      </Row>
      <Row title="Coarsening">
        <LimitInput
          label="Cells averaged each way"
          value={selection.coarsen === 1 ? null : selection.coarsen}
          placeholder="1"
          accepts={(text) => /^[1-9]\d?$/.test(text)}
          advice="Enter a whole number from 1 to 99."
          {...reading}
          onChange={(text) => changeSelection({ coarsen: Number(text || 1) })}
        />
      </Row>
    </div>
  )
}
