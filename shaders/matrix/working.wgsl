{# Leaves out the subgroups past the first `workers`. naga refuses matrices under an `if` that it cannot tell is uniform. #}
{% macro if_working(may_be_narrower, workers) %}
{% if may_be_narrower %}
    switch 0u {
        default: {
            if subgroup >= {{ workers }}u {
                break;
            }
            {{ caller() }}
        }
    }
{% else %}
    {{ caller() }}
{% endif %}
{% endmacro %}
