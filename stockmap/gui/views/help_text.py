"""The text of the user guide that F1 opens."""

from stockmap.utils.translation import tr


def build_help_html() -> str:
    """Return the guide in the active language."""
    introduction = tr(
        "Ten stocks that rise and fall on the same days diversify little better than one. "
        "stockmap shows which stocks move together, and picks those that move least alike. It "
        "describes the past and does not predict returns."
    )
    title = tr("Find stocks that do not move together")
    parts = [f"<h2>{title}</h2><p>{introduction}</p>"]
    for heading, paragraphs in (_get_list_sections() | _get_portfolio_sections()).items():
        parts.append(f"<h3>{heading}</h3>")
        parts += [f"<p>{paragraph}</p>" for paragraph in paragraphs]
    return "".join(parts)


def _get_list_sections() -> dict[str, list[str]]:
    return {
        tr("From a list to a basket"): [
            tr(
                "Choose <b>File &gt; Open My List</b>, or drop a file of tickers on the window. "
                "Its map opens with the <b>Pick</b> tab, which rings the stocks that move least "
                "alike. Set how many you want. If you lock or reject a stock, the other picks "
                "adapt. The buttons below the list export the map and the picks."
            )
        ],
        tr("Reading the map"): [
            tr(
                "Each dot is a stock, and <b>stocks that are close together move together</b>. A "
                "region's name, such as Banks, says what most of its stocks have in common. Zoom "
                "in for more specific names, or click a region to list its stocks. Directions and "
                "long distances have no meaning."
            ),
            tr(
                "Click a dot to see the stocks that are most and least similar to it. "
                "<b>Similarity</b> is close to the correlation of two stocks' returns: 1 means "
                "that they move in step, 0 that they are unrelated, and a negative value that "
                "they move in opposite directions."
            ),
        ],
    }


def _get_portfolio_sections() -> dict[str, list[str]]:
    return {
        tr("Your portfolio"): [
            tr(
                "<b>Drop your broker's file of positions or trades on the window</b>, and check "
                "the matched tickers. Your holdings are marked with rings. Double-click a dot to "
                "add or remove a holding."
            ),
            tr(
                "The <b>Portfolio</b> tab shows how many <b>independent bets</b> (uncorrelated "
                "stocks) your holdings are equivalent to, and each holding's <b>risk "
                "contribution</b>. <b>Volatility</b> is the annualised standard deviation of "
                "returns."
            ),
        ],
        tr("Rebalancing"): [
            tr(
                "In the <b>Plan</b> tab, enter how much new money you will invest and the most "
                "that you are willing to sell. stockmap proposes a few orders, in shares. If you "
                "change or remove an order, it recalculates the others. Nothing is sent to a "
                "broker. <b>Limits</b> has the position limits and your broker's fee. If your "
                "files give a cost basis, each sale shows its estimated tax, and <b>Tax curve</b> "
                "lets you trade tax against risk."
            ),
            tr(
                "<b>Portfolio &gt; Backtest and Stress Test</b> shows what you would have lost in "
                "the worst drawdowns in the price history, with and without the plan. Because the "
                "plan was calculated from those same prices, stockmap also runs a walk-forward "
                "test, which makes plans at earlier dates and measures them on the prices that "
                "followed."
            ),
        ],
        tr("Your files"): [
            tr(
                "Your work is autosaved. <b>File &gt; Save Map</b> saves it in one file that "
                "opens offline. To get prices, stockmap sends Yahoo Finance tickers, or names and "
                "ISINs to look up. It never sends how much you hold."
            )
        ],
        tr("If something goes wrong"): [
            tr(
                "A message above the map gives the cause. <b>Advanced &gt; Data Report</b> lists "
                "the stocks and days that were excluded. If Yahoo rejects every request, install "
                "the newest stockmap. To report a bug, copy the text from <b>Help &gt; Error "
                "Log</b>, which contains none of your holdings."
            )
        ],
    }
