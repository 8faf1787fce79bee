import type { GridOffer, Selection } from '@contract/grid'
import { type ReactNode, useState } from 'react'
import { formatValue } from '../../components/format'
import { Ticks } from '../../components/Ticks'
import { changeSelection } from './choice'

type Offer = Exclude<GridOffer, { unnamed: unknown }>

interface EntryProps {
  label: string
  value: string | number | null | undefined
  placeholder: string
  accepts?: (text: string) => boolean
  onChange: (text: string) => void
}

/** It takes effect when it is left, since each change reads the data again. A blank means no limit. */
function Entry({ label, value, placeholder, accepts, onChange }: EntryProps) {
  const [invalid, setInvalid] = useState(false)
  const commit = (text: string) => {
    const isBad = text !== '' && accepts?.(text) === false
    setInvalid(isBad)
    if (!isBad && text !== String(value ?? '')) onChange(text)
  }
  return (
    <label className="lines grow small muted">
      {label}
      <input
        key={value}
        className="input figures"
        defaultValue={value ?? ''}
        placeholder={placeholder}
        aria-invalid={invalid}
        onBlur={({ target }) => commit(target.value.trim())}
        onKeyDown={({ key, currentTarget }) => key === 'Enter' && commit(currentTarget.value.trim())}
      />
    </label>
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

export function SelectionForm({ offer, selection }: { offer: Offer; selection: Selection }) {
  const { variables, levels } = offer
  const { region = offer.region, dates = [null, null] } = selection
  const setSide = (side: number, text: string) => {
    const next = region.with(side, text === '' ? offer.region[side]! : Number(text))
    changeSelection({ region: next.every((edge, at) => edge === offer.region[at]) ? undefined : next })
  }
  return (
    <div className="list">
      {variables.length > 1 && (
        <Row title="Variables">
          <Ticks
            least={1}
            all={variables.map(({ name }) => name)}
            chosen={selection.variables ?? variables.filter(({ chosen }) => chosen).map(({ name }) => name)}
            label={(name) => name}
            onChange={(chosen) => {
              // One on another grid takes the place of the rest.
              const apart = variables.find(({ name, fits }) => !fits && chosen.includes(name))
              changeSelection(apart ? { variables: [apart.name], depths: undefined } : { variables: chosen })
            }}
          />
        </Row>
      )}
      {levels.length > 1 && (
        <Row title="Depths">
          <Ticks
            least={1}
            all={levels}
            chosen={selection.depths ?? levels}
            label={(level) => `${formatValue(level)} ${offer.level_units}`}
            onChange={(depths) => changeSelection({ depths })}
          />
        </Row>
      )}
      <Row title="Region">
        {sidesOf(offer).map((label, side) => (
          <Entry
            key={label}
            label={label}
            value={region[side] === offer.region[side] ? null : region[side]}
            placeholder={String(Number(offer.region[side]!.toPrecision(5)))}
            accepts={(text) => Number.isFinite(Number(text))}
            onChange={(text) => setSide(side, text)}
          />
        ))}
      </Row>
      <Row title="Dates">
        {['First', 'Last'].map((label, end) => (
          <Entry
            key={label}
            label={label}
            value={dates[end]}
            placeholder={offer.dates[end]!}
            onChange={(text) => changeSelection({ dates: dates.with(end, text || null) })}
          />
        ))}
      </Row>
      <Row title="Coarsening">
        <Entry
          label="Cells averaged each way"
          value={selection.coarsen === 1 ? null : selection.coarsen}
          placeholder="1"
          accepts={(text) => /^[1-9]\d?$/.test(text)}
          onChange={(text) => changeSelection({ coarsen: Number(text || 1) })}
        />
      </Row>
    </div>
  )
}
