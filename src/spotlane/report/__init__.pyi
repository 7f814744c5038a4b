from .document import render_html as render_html
from .page import Page as Page
